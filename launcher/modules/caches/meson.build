launcher_sources += files(
  'kept.c',
  'locate.c',
  'logins.c',
  'module.c',
  'pnpm.c',
  'table.c',
)
