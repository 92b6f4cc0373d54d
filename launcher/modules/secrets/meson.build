launcher_sources += files(
  'cache.c',
  'late.c',
  'late_grant.c',
  'logins.c',
  'masks.c',
  'module.c',
  'remembered.c',
  'scan.c',
  'search.c',
)
