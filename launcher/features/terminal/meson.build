terminal_sources = files(
  'filter.c',
  'input.c',
  'keeper.c',
  'modes.c',
  'output.c',
  'screen.c',
  'sequences.c',
  'session.c',
  'terminal.c',
  'waiters.c',
)
