launcher_sources += files(
  'chain.c',
  'flood.c',
  'key.c',
  'lines.c',
  'module.c',
  'proof.c',
  'record.c',
  'run_lines.c',
  'store.c',
  'verify.c',
)
