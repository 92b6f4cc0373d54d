launcher_sources += files(
  'commands.c',
  'module.c',
  'path_watcher.c',
  'exits.c',
  'planted.c',
  'guards.c',
  'proof.c',
  'scanner.c',
)
