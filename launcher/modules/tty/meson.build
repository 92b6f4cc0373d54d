launcher_sources += files(
  'filter_client.c',
  'input_file.c',
  'input_relay.c',
  'modes.c',
  'module.c',
  'output_relay.c',
  'restorer.c',
  'streams.c',
  'terminal.c',
  'terminal_input.c',
  'terminal_output.c',
)
