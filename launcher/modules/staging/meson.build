launcher_sources += files(
  'apply.c',
  'check.c',
  'find_git.c',
  'helpers.c',
  'module.c',
  'report.c',
  'stage.c',
)
