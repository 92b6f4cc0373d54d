# astbox agent aider
version: 1
description: Aider, with a home for each project and your own settings
extends: aider
target: L7:3
detachable: true
limits: {nproc: 4096, disk: 8G}

agent:
  command: aider
  install: uv tool install aider-chat
  resume: --restore-chat-history
  read: [~/.aider.model.settings.yml, ~/.aider.model.metadata.json]
  settings:
    # astbox chooses where requests go, and with which key.
    - {path: ~/.aider.conf.yml, drop: ["*-api-base", env-file, set-env]}
    # With this list empty it would try to download one, and complain. It has another built in.
    - path: ~/.aider/caches/model_prices_and_context_window.json
      keep: []
      set: {none: {}}
