# astbox agent claude
version: 1
description: Claude Code, with a home for each project and your own settings
extends: claude-code
target: L7:3
limits: {nproc: 4096, disk: 8G}

agent:
  command: claude
  install: npm install -g @anthropic-ai/claude-code
