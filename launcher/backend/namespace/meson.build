launcher_sources += files(
  'backend.c',
  'broker.c',
  'idmap.c',
  'late_mask.c',
  'late_tree.c',
  'trial.c',
)
