# These run in a confined helper that astbox forks, so they are linked into it.
calls_sources = files(
  'match.c',
  'protocol/memory.c',
  'reader.c',
)
