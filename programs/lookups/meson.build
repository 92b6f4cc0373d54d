lookups_sources = files('main.c', '../proxy/resolver.c')
