launcher_sources += files(
  'client.c',
  'jobs.c',
  'session.c',
)
