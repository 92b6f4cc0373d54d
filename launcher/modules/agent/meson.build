launcher_sources += files(
  'copies.c',
  'find.c',
  'keys.c',
  'module.c',
)
