launcher_sources += files(
  'block.c',
  'lookups.c',
  'module.c',
  'note.c',
  'remedy.c',
  'remedy_paths.c',
  'store.c',
  'summary.c',
)
