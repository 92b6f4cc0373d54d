launcher_sources += files(
  'backend.c',
  'idmap.c',
  'late_mask.c',
  'trial.c',
)
