# This runs in a confined helper that astbox forks, so it is linked into it.
dialer_sources = files('dialer.c')
