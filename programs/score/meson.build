# This runs in a confined helper that astbox forks, so it is linked into it.
score_sources = files('parse.c', 'reader.c')
