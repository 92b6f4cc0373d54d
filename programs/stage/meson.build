# These run in confined helpers that astbox forks, so they are linked into it.
stage_sources = files(
  'hazards.c',
  'protocol/changes.c',
  'protocol/files.c',
  'protocol/holds.c',
  'protocol/reply.c',
  'review.c',
  'seal.c',
)
