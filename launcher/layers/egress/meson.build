credential_presets = custom_target(
  'credential-presets',
  input: files(
    '../../../policies/credentials/anthropic.yaml',
    '../../../policies/credentials/gemini.yaml',
    '../../../policies/credentials/github.yaml',
    '../../../policies/credentials/huggingface.yaml',
    '../../../policies/credentials/openai.yaml',
  ),
  output: 'presets.c',
  command: [embed, 'files', '@OUTPUT@', 'credential_presets', '@INPUT@'],
)

proxy_filter = custom_target(
  'proxy-filter',
  input: files('../../../policies/syscalls/proxy_groups', '../../../policies/syscalls/proxy.filter'),
  output: 'proxy_filter.c',
  command: [compile_filter, host_machine.cpu_family(), '@OUTPUT@', '@INPUT@'],
)

egress = declare_dependency(
  include_directories: top,
  dependencies: dependency('threads'),
  link_with: [
    static_library(
      'egress',
      files(
        'address.c',
        'broker.c',
        'child.c',
        'clients.c',
        'company.c',
        'config.c',
        'config_actions.c',
        'config_credentials.c',
        'config_source.c',
        'dialer.c',
        'doors.c',
        'encoding.c',
        'gateway.c',
        'gateway_github.c',
        'jail.c',
        'lifetime.c',
        'notices.c',
        'plan.c',
        'plan_canaries.c',
        'plan_doors.c',
        'policy.c',
        'refusals.c',
        'settings.c',
        'sources.c',
      ),
      credential_presets,
      proxy_filter,
      include_directories: top,
    ),
    common,
  ],
)
