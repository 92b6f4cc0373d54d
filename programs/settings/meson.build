# This runs in a confined helper that astbox forks, so it is linked into it.
settings_sources = files(
  'filter.c',
  'inputrc.c',
  'lines.c',
  'logins.c',
  'main.c',
  'toml.c',
  'yaml.c',
)
