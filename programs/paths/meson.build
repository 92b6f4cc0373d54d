# These run in confined helpers that astbox forks, so they are linked into it.
paths_sources = files('stamp.c', 'search.c', 'watcher.c')
