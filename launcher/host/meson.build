host_sources = files('host.c', 'namespaces.c', 'pattern.c', 'resolve.c')
