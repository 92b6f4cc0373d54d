# astbox agent opencode
version: 1
description: opencode, with a home for each project and your own settings
extends: opencode
target: L7:3
limits: {nproc: 4096, disk: 8G}

agent:
  command: opencode
  install: npm install -g opencode-ai
