# astbox agent claude
version: 1
description: Claude Code, with a home for each project and your own settings
extends: claude-code
target: L7:3
detachable: true
limits: {nproc: 4096, disk: 8G}

agent:
  command: claude
  install: npm install -g @anthropic-ai/claude-code
  resume: --continue
  moved_by: {CLAUDE_CONFIG_DIR: [~/.claude, ~/]}
  read:
    - ~/.claude/*.md
    - ~/.claude/statusline*
    - ~/.claude/keybindings.json
    - ~/.claude/{agents,commands,hooks,output-styles,rules,scripts,skills}
    - ~/.claude/plugins/{cache,marketplaces}
  settings:
    - path: ~/.claude/settings.json
      # astbox chooses where requests go, and with which key.
      drop:
        - "*Helper"
        - aws*
        - forceLogin*
        - env.*_BASE_URL
        - env.*_PROXY
        - env.*CERT*
        - env.*_KEY
        - env.*_TOKEN
        - env.ANTHROPIC_CUSTOM_HEADERS
      # Its own sandbox needs namespaces, which cannot be made inside this one.
      set: {sandbox: {enabled: false}}
    - path: ~/.claude.json
      keep: [theme, editorMode, mcpServers, projects.$PROJECT.*Mcp*Servers, projects.$PROJECT.mcpServers]
      set:
        hasCompletedOnboarding: true
        projects:
          $PROJECT: {hasTrustDialogAccepted: true}
          $WORKSPACE: {hasTrustDialogAccepted: true}
    - ~/.claude/plugins/installed_plugins.json
    - ~/.claude/plugins/known_marketplaces.json
