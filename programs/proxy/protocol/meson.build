proxy_filter = custom_target(
  'proxy-filter',
  input: files('../../../policies/syscalls/proxy_groups', '../../../policies/syscalls/proxy.filter'),
  output: 'proxy_filter.c',
  command: [compile_filter, host_machine.cpu_family(), '@OUTPUT@', '@INPUT@'],
)

# What astbox shares with astbox-proxy and astbox-net.
proxy_protocol = declare_dependency(
  include_directories: top,
  link_with: [
    static_library(
      'proxy-protocol',
      files('jail.c', 'policy.c', 'settings.c'),
      proxy_filter,
      include_directories: top,
    ),
    common,
  ],
)
