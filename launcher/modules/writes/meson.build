launcher_sources += files(
  'leftovers.c',
  'messages.c',
  'module.c',
  'programs.c',
  'rules.c',
)
