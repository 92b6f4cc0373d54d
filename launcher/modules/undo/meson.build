launcher_sources += files(
  'files.c',
  'held.c',
  'helpers.c',
  'journal.c',
  'module.c',
  'plan.c',
  'recent.c',
  'recorder.c',
  'report.c',
  'restore.c',
  'retention.c',
  'review.c',
)
