launcher_sources += files(
  'describe.c',
  'job.c',
  'mirrors.c',
  'module.c',
  'package_config.c',
  'reader.c',
)
