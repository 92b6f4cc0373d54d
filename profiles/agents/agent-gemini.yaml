# astbox agent gemini
version: 1
description: Gemini CLI, with a home for each project and your own settings
extends: gemini
target: L7:3
limits: {nproc: 4096, disk: 8G}

agent:
  command: gemini
  install: npm install -g @google/gemini-cli
