# This runs in a confined helper that astbox forks, so it is linked into it.
agent_sources = files('arguments.c', 'helper.c', 'jsonc.c', 'merge.c', 'scrub.c')
