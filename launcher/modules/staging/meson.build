launcher_sources += files(
  'apply.c',
  'check.c',
  'helpers.c',
  'module.c',
  'report.c',
  'stage.c',
)
