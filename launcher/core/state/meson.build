launcher_sources += files(
  'lookup.c',
  'quarantine.c',
  'runs.c',
  'state.c',
)
