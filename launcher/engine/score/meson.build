launcher_sources += files(
  'input.c',
  'report.c',
  'score.c',
  'secrets.c',
  'setup.c',
  'wrapper.c',
)
