launcher_sources += files(
  'caller.c',
  'calls.c',
  'exec.c',
  'exec_reader.c',
)
