# This runs in a confined helper that astbox forks, so it is linked into it.
tools_sources = files('reader.c')
