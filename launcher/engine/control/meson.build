launcher_sources += files(
  'client.c',
  'protocol.c',
)
