launcher_sources += files(
  'helpers.c',
  'index.c',
  'module.c',
  'outside.c',
  'prerun.c',
  'records.c',
)
