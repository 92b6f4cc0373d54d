# This runs in a confined helper that astbox forks, so it is linked into it.
patch_sources = files('patch.c')
