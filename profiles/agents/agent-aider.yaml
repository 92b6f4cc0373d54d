# astbox agent aider
version: 1
description: Aider, with a home for each project and your own settings
extends: aider
target: L7:3
limits: {nproc: 4096, disk: 8G}

agent:
  command: aider
  install: uv tool install aider-chat
