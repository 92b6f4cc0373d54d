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

launcher_sources += credential_presets
launcher_sources += files(
  'broker.c',
  'clients.c',
  'config.c',
  'config_actions.c',
  'config_credentials.c',
  'config_source.c',
  'dialer.c',
  'egress.c',
  'events.c',
  'files.c',
  'gateway.c',
  'gateway_github.c',
  'grant.c',
  'module.c',
  'plan.c',
  'plan_canaries.c',
  'plan_listeners.c',
  'proof.c',
  'proxy.c',
  'refusals.c',
  'report.c',
  'sources.c',
  'upstream_proxy.c',
)
