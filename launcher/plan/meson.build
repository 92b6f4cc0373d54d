plan_sources = files(
  'defaults.c',
  'environment.c',
  'exits.c',
  'mechanisms.c',
  'mounts.c',
  'plan.c',
  'unmounted.c',
)
