respond_sources = files(
  'decoy.c',
  'drill.c',
  'hooks.c',
  'incident.c',
  'planning.c',
  'report.c',
  'respond.c',
  'wires.c',
)
