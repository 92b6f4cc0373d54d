# scripts/fuzz builds these for libFuzzer. Any other build replays their corpus as a test.
is_fuzzing = '-fsanitize=fuzzer-no-link' in get_option('c_args')

fuzz_parts = [proxy_parts, store_parts, launcher, llhttp]
fuzz_support = static_library(
  'fuzz-support',
  files(
    '../../programs/proxy/authority.c',
    '../../programs/proxy/fields.c',
    '../../programs/proxy/http.c',
    '../../programs/proxy/tls.c',
    'support.c',
  ),
  is_fuzzing ? [] : files('replay.c'),
  dependencies: fuzz_parts,
)

foreach name : [
  'agent',
  'archive',
  'broker',
  'client_hello',
  'codec',
  'control',
  'dns',
  'dotenv',
  'git_config',
  'git_index',
  'journal',
  'manifest',
  'mirrors',
  'path',
  'probe',
  'profile',
  'push',
  'record',
  'report',
  'response',
  'secret',
  'settings',
  'store',
  'target',
  'terminal',
  'writes',
]
  program = executable(
    'fuzz_' + name,
    'fuzz_@0@.c'.format(name),
    dependencies: fuzz_parts,
    link_with: fuzz_support,
    link_args: is_fuzzing ? ['-fsanitize=fuzzer'] : [],
  )
  # User-mode emulation lacks system calls that some of them need.
  if not is_fuzzing and not meson.is_cross_build()
    test('fuzz_' + name, program, args: meson.current_source_dir() / 'corpus' / name, timeout: 120)
  endif
endforeach
