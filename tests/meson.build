# Programs that the system tests use. They are never installed.
executable('attempt', 'system/programs/attempt.c', override_options: ['b_sanitize=none'])
executable('load', 'system/programs/load.c', override_options: ['b_sanitize=none'])
executable(
  'restless',
  'system/programs/restless.c',
  dependencies: dependency('threads'),
  override_options: ['b_sanitize=none'],
)
executable(
  'container',
  'system/programs/container.c',
  dependencies: dependency('libseccomp', required: false, disabler: true),
  override_options: ['b_sanitize=none'],
)
executable(
  'astbox-knockout',
  launcher_main,
  'system/programs/knockout.c',
  dependencies: launcher,
  link_args: ['-Wl,--wrap=run_plan,--wrap=plan_fill_spec,--wrap=witness_check_write,--wrap=verdict_reach'],
)
executable(
  'astbox-hostile',
  launcher_main,
  'system/programs/escapes.c',
  'system/programs/hostile.c',
  dependencies: launcher,
  link_args: ['-Wl,--wrap=helper_start,--wrap=finding_receive,--wrap=write_broker_open'],
)
executable(
  'astbox-hostile-git',
  launcher_main,
  'system/programs/hostile_git.c',
  dependencies: launcher,
  link_args: ['-Wl,--wrap=guard_own_repository'],
)
executable(
  'astbox-net-knockout',
  net_sources,
  'system/programs/knockout_firewall.c',
  dependencies: net_dependencies,
  link_args: ['-Wl,--wrap=firewall_create'],
)
executable(
  'astbox-proxy-wound',
  proxy_sources,
  'system/network/wound_clock.c',
  dependencies: proxy_dependencies,
  link_args: ['-Wl,--wrap=clock_gettime'],
)
subdir('system/faults')

cmocka = dependency('cmocka', required: false, disabler: true)
foreach name : [
  'aisi',
  'codec',
  'command_rules',
  'egress_addresses',
  'egress_confinement',
  'egress_hostile',
  'egress_plan',
  'egress_requests',
  'external',
  'filter_client',
  'fingerprint',
  'git_config',
  'levels',
  'limits',
  'loop',
  'inotify',
  'messages',
  'plan',
  'process',
  'profile',
  'record',
  'protected',
  'publisher',
  'saved_file',
  'snapshot_hostile',
  'url',
  'walk',
]
  program = executable(
    'test_' + name,
    'unit/test_@0@.c'.format(name),
    dependencies: [proxy_parts, store_parts, launcher, cmocka],
  )
  test(name, program, workdir: meson.current_source_dir(), timeout: 120)
endforeach

# Each of these replaces a function or two.
foreach name, wrapped : {
  'self_check': 'machine_inspect',
  'certificates': 'fd_read_all',
  'exec_reader': 'exec_reader_main,--wrap=caller_is_waiting',
  'paths_hostile': 'paths_scanner_main',
  'stage_hostile': 'stage_review_main',
}
  program = executable(
    'test_' + name,
    'unit/test_@0@.c'.format(name),
    dependencies: [launcher, cmocka],
    link_args: ['-Wl,--wrap=' + wrapped],
  )
  test(name, program, timeout: 120)
endforeach

test_confinement = executable(
  'test_confinement',
  ['unit/test_confinement.c', 'system/programs/escapes.c'],
  dependencies: [launcher, cmocka],
)
# User-mode emulation has no seccomp.
if not meson.is_cross_build()
  test('confinement', test_confinement, timeout: 120)
endif

test_filters = executable(
  'test_filters',
  ['unit/test_filters.c', filters],
  c_args: '-DWITH_ORIGINALS',
  include_directories: top,
  dependencies: cmocka,
)
test('filters', test_filters, timeout: 120)

subdir('fuzz')
