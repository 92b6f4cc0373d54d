# astbox agent codex
version: 1
description: Codex CLI, with a home for each project and your own settings
extends: codex
target: L7:3
detachable: true
limits: {nproc: 4096, disk: 8G}

agent:
  # Its own sandbox needs namespaces, which cannot be made inside this one. Its background
  # server would be found in the home by other runs, whose commands would then run in this sandbox.
  command: [codex, -c, sandbox_mode=danger-full-access, -c, features.daemon_auto_start=false]
  install: npm install -g @openai/codex
  resume: resume --last
  moved_by: {CODEX_HOME: ~/.codex}
  read:
    - ~/.codex/*.md
    - ~/.codex/hooks.json
    - ~/.codex/{agents,hooks,prompts}
    # One by one, as it keeps skills of its own beside them.
    - ~/.codex/skills/*
    - ~/.agents/skills
  settings:
    - path: ~/.codex/config.toml
      drop: [projects, forced_*, default_permissions, permissions, otel]
      set:
        # /etc/profile may reset PATH, and your ~/.profile is not inside to build it again.
        allow_login_shell: false
        check_for_update_on_startup: false
        cli_auth_credentials_store: file
        # These would ask for hosts that are not allowed, at every start.
        analytics: {enabled: false}
        features: {api_key_model_discovery: false, apps: false, plugins: false}
        projects:
          $PROJECT: {trust_level: trusted}
          $WORKSPACE: {trust_level: trusted}
    # The full-screen interface wants a saved login.
    - path: ~/.codex/auth.json
      keep: []
      set: {auth_mode: apikey, OPENAI_API_KEY: astbox-placeholder-openai}
