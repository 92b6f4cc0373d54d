launcher_sources += files(
  'module.c',
  'store.c',
)
