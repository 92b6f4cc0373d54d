launcher_sources += files(
  'helpers.c',
  'index.c',
  'module.c',
  'outside.c',
  'personal.c',
  'prerun.c',
  'records.c',
)
