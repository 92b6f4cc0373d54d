launcher_sources += files(
  'freezer.c',
  'jobs.c',
  'local.c',
  'waiters.c',
  'processes.c',
)
