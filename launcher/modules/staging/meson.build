launcher_sources += files(
  'apply.c',
  'changes.c',
  'files.c',
  'hazards.c',
  'patch.c',
  'check.c',
  'report.c',
  'review.c',
  'seal.c',
  'stage.c',
  'module.c',
)
