launcher_sources += files(
  'config.c',
  'decoy.c',
  'incident.c',
  'module.c',
  'report.c',
  'responder.c',
)
