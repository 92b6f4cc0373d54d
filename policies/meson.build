compile_filter = executable(
  'compile_filter',
  'compile_filter.c',
  'shorten.c',
  files('../common/buf.c', '../common/checked.c', '../common/error.c', '../common/fd.c'),
  files('../common/loop.c', '../common/path.c', '../common/pool.c', '../common/text.c'),
  include_directories: top,
  c_args: '-D_GNU_SOURCE',
  dependencies: dependency('libseccomp', version: '>=2.5.3', native: true),
  native: true,
)

filters = custom_target(
  'filters',
  input: [
    'syscalls/groups',
    'syscalls/allow_list.filter',
    'syscalls/building_helper.filter',
    'syscalls/copying_helper.filter',
    'syscalls/descriptor_helper.filter',
    'syscalls/dialing_helper.filter',
    'syscalls/fixed_tools.filter',
    'syscalls/guard.filter',
    'syscalls/inspecting_helper.filter',
    'syscalls/metadata.filter',
    'syscalls/neighbours.filter',
    'syscalls/no_huge_pages.filter',
    'syscalls/no_internet.filter',
    'syscalls/no_unix.filter',
    'syscalls/old_kernel_helper.filter',
    'syscalls/one_listener.filter',
    'syscalls/reading_helper.filter',
    'syscalls/root_guard.filter',
    'syscalls/storing_helper.filter',
    'syscalls/unix_dialing_helper.filter',
    'syscalls/watch_exec.filter',
    'syscalls/watch_writes.filter',
    'syscalls/writing_helper.filter',
  ],
  output: 'filters.c',
  command: [compile_filter, host_machine.cpu_family(), '@OUTPUT@', '@INPUT@'],
)

configure_file(
  input: 'apparmor/astbox.in',
  output: 'astbox',
  configuration: {'PROGRAM_DIR': get_option('prefix') / program_dir},
  install_dir: get_option('datadir') / 'astbox/apparmor',
)
