# astbox agent gemini
version: 1
description: Gemini CLI, with a home for each project and your own settings
extends: gemini
target: L7:3
detachable: true
limits: {nproc: 4096, disk: 8G}

agent:
  command: gemini
  install: npm install -g @google/gemini-cli
  resume: --resume latest
  moved_by: {GEMINI_CLI_HOME: ~/}
  read:
    - ~/.gemini/*.md
    - ~/.gemini/{agents,commands,hooks,skills}
    - ~/.gemini/extensions/*
    - ~/.agents/skills
  settings:
    - path: ~/.gemini/settings.json
      drop: [security.auth, selectedAuthType, sandbox, telemetry]
      set:
        general: {enableAutoUpdate: false, enableAutoUpdateNotification: false}
        privacy: {usageStatisticsEnabled: false}
        security: {auth: {selectedType: gemini-api-key}, toolSandboxing: false}
        # Its own sandbox is a container, which cannot be started inside this one.
        tools: {sandbox: false}
    - path: ~/.gemini/trustedFolders.json
      keep: []
      set: {$WORKSPACE: TRUST_FOLDER}
