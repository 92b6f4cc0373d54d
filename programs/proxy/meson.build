# Newer distributions package llhttp as a library. Debian 12 has only its generated sources.
fs = import('fs')
llhttp = dependency('libllhttp', version: '>=8.1', required: false)
if not llhttp.found()
  llhttp = cc.find_library('llhttp', has_headers: ['llhttp.h'], required: false)
endif
if not llhttp.found()
  if not fs.is_file('/usr/share/llhttp/llhttp.c')
    error(
      'llhttp is missing: install libllhttp-dev (llhttp-devel on Fedora, llhttp on Arch), or',
      'node-llhttp on releases that lack it, such as Debian 12',
    )
  endif
  llhttp_usage = declare_dependency(
    compile_args: '-DLLHTTP_STRICT_MODE=1',
    include_directories: include_directories('/usr/share/include/llhttp', is_system: true),
  )
  llhttp = declare_dependency(
    dependencies: llhttp_usage,
    link_with: static_library(
      'llhttp',
      ['/usr/share/llhttp/api.c', '/usr/share/llhttp/http.c', '/usr/share/llhttp/llhttp.c'],
      c_args: '-w',
      dependencies: llhttp_usage,
    ),
  )
endif

# The parts that tests call directly.
proxy_parts = declare_dependency(
  dependencies: [proxy_protocol, snapshot_hashing, dependency('openssl', version: '>=3.0')],
  link_with: static_library(
    'proxy-parts',
    files(
      'negotiate.c',
      'push.c',
      'resolver.c',
      'rules.c',
      'scrub.c',
      'target.c',
      'websocket.c',
    ),
    dependencies: [proxy_protocol, dependency('openssl')],
  ),
)

proxy_sources = files(
  'authority.c',
  'broker_client.c',
  'connection.c',
  'credential.c',
  'decoy.c',
  'dials.c',
  'events.c',
  'fields.c',
  'forward.c',
  'http.c',
  'listeners.c',
  'main.c',
  'recording.c',
  'records.c',
  'relay.c',
  'replay.c',
  'request.c',
  'response.c',
  'routing.c',
  'store_client.c',
  'stream.c',
  'tls.c',
)
proxy_dependencies = [proxy_parts, llhttp, dependency('zlib')]
