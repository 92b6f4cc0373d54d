# This runs in a confined helper that astbox forks, so it is linked into it.
caches_sources = files('logins.c')
