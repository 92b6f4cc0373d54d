launcher_sources += files(
  'certificates.c',
  'files.c',
  'module.c',
  'terminal.c',
)
