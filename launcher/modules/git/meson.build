launcher_sources += files(
  'copies.c',
  'helpers.c',
  'index.c',
  'module.c',
  'outside.c',
  'postrun.c',
  'prerun.c',
  'records.c',
)
