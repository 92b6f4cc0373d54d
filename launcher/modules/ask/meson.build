launcher_sources += files(
  'answerers.c',
  'module.c',
  'questions.c',
  'read_grant.c',
  'stored.c',
)
