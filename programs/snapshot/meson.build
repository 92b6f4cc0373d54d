# All but its main, so that tests can play a hostile proxy to it.
store_parts = declare_dependency(
  dependencies: snapshot_hashing,
  link_with: static_library(
    'store-parts',
    files('archive.c', 'catalogue.c', 'objects.c', 'recorder.c', 'serve.c'),
    dependencies: snapshot_hashing,
  ),
)
store_sources = files('main.c')
