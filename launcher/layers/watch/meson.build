watch_sources = files('caller.c', 'exec.c', 'limits.c', 'watcher.c', 'writes.c')
