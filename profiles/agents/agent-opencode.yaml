# astbox agent opencode
version: 1
description: opencode, with a home for each project and your own settings
extends: opencode
target: L7:3
detachable: true
limits: {nproc: 4096, disk: 8G}

agent:
  command: opencode
  install: npm install -g opencode-ai
  resume: --continue
  moved_by: {XDG_CONFIG_HOME: ~/.config}
  read:
    - ~/.config/opencode/*.md
    - ~/.config/opencode/{agent,agents,command,commands,skill,skills,themes}
    - ~/.claude/CLAUDE.md
    - ~/.claude/skills
    - ~/.agents/skills
  settings:
    # astbox chooses where requests go, and with which key.
    - {path: ~/.config/opencode/opencode.json, drop: provider.*.options.baseURL}
    - {path: ~/.config/opencode/opencode.jsonc, drop: provider.*.options.baseURL}
    - ~/.config/opencode/tui.json
    # Without these it would ask a registry, at every start, for a library that only plugins use.
    - {path: ~/.config/opencode/node_modules/.package-lock.json, keep: [], set: {packages: {}}}
    - path: ~/.config/opencode/package-lock.json
      keep: []
      set: {packages: {"": {dependencies: {"@opencode-ai/plugin": "*"}}}}
