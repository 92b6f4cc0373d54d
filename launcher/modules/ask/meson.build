launcher_sources += files(
  'answerers.c',
  'module.c',
  'questions.c',
  'stored.c',
)
