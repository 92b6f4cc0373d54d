launcher_sources += files(
  'follow.c',
  'installations.c',
  'managers.c',
  'module.c',
  'reader_client.c',
)
