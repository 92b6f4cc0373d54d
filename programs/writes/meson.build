# The broker runs in a process that astbox forks, so it is linked into it.
writes_sources = files(
  'protocol/journal.c',
)
