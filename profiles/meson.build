builtin_profiles = custom_target(
  'builtin-profiles',
  input: [
    'agent.yaml',
    'agents/agent-aider.yaml',
    'agents/agent-claude.yaml',
    'agents/agent-codex.yaml',
    'agents/agent-gemini.yaml',
    'agents/agent-opencode.yaml',
    'aider.yaml',
    'ci.yaml',
    'claude-code.yaml',
    'codex.yaml',
    'default.yaml',
    'gemini.yaml',
    'mcp-server.yaml',
    'offline-eval.yaml',
    'online.yaml',
    'opencode.yaml',
    'review.yaml',
    'untrusted.yaml',
  ],
  output: 'builtin_profiles.c',
  command: [embed, 'files', '@OUTPUT@', 'builtin_profiles', '@INPUT@'],
)

install_data('profile.schema.json')
