# These run in confined helpers that astbox forks, so they are linked into it.
scan_sources = files(
  'cache.c',
  'changes.c',
  'claims.c',
  'classify.c',
  'dotenv.c',
  'exclusions.c',
  'harmless.c',
  'history.c',
  'monitor.c',
  'protocol/claim_ring.c',
  'protocol/findings.c',
  'scanner.c',
  'traverse.c',
)
