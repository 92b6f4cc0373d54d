launcher_sources += files(
  'endings.c',
  'journals.c',
  'lookup.c',
  'quarantine.c',
  'runs.c',
  'state.c',
  'trusted.c',
)
