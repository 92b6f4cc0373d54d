launcher_sources += files(
  'asking.c',
  'leftovers.c',
  'messages.c',
  'module.c',
  'programs.c',
  'rules.c',
)
