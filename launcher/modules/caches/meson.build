launcher_sources += files(
  'kept.c',
  'module.c',
  'pnpm.c',
  'table.c',
)
