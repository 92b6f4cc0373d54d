# These run in a confined helper that astbox forks, so they are linked into it.
terminal_sources = files(
  'filter.c',
  'main.c',
  'screen.c',
  'sequences.c',
)
