launcher_sources += files(
  'commands.c',
  'module.c',
  'path_watcher.c',
  'exits.c',
  'guards.c',
  'proof.c',
  'scanner.c',
)
