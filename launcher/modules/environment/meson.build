launcher_sources += files(
  'keys.c',
  'module.c',
)
