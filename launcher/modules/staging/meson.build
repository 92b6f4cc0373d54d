launcher_sources += files(
  'apply.c',
  'check.c',
  'guards.c',
  'helpers.c',
  'live.c',
  'module.c',
  'report.c',
  'resume.c',
  'stage.c',
)
