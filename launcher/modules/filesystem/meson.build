launcher_sources += files(
  'account.c',
  'grants.c',
  'module.c',
  'report.c',
  'root_only.c',
  'system.c',
  'unmounted.c',
)
