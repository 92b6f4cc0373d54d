# astbox agent codex
version: 1
description: Codex CLI, with a home for each project and your own settings
extends: codex
target: L7:3
limits: {nproc: 4096, disk: 8G}

agent:
  command: [codex, -c, sandbox_mode=danger-full-access]
  install: npm install -g @openai/codex
