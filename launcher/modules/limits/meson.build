launcher_sources += files(
  'caps.c',
  'enforcer.c',
  'events.c',
  'groups.c',
  'module.c',
  'parent.c',
  'scope.c',
  'unified.c',
)
