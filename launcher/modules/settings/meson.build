launcher_sources += files(
  'certificates.c',
  'files.c',
  'kept.c',
  'module.c',
  'terminal.c',
)
