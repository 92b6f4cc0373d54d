# These run in confined helpers that astbox forks, so they are linked into it.
undo_sources = files(
  'config.c',
  'log.c',
  'other_names.c',
  'protocol/contents.c',
  'reader.c',
)
