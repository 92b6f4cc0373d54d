launcher_sources += files(
  'journals.c',
  'lookup.c',
  'quarantine.c',
  'runs.c',
  'state.c',
  'trusted.c',
)
