launcher_sources += files(
  'attachment.c',
  'control.c',
  'decide.c',
  'modules.c',
  'planning.c',
  'prove.c',
  'recover.c',
  'run.c',
  'serve.c',
  'signals.c',
  'verdict.c',
)
