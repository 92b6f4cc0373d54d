launcher_sources += files(
  'connection.c',
  'loopback.c',
  'module.c',
  'publisher.c',
)
