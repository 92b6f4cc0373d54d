git_sources = files(
  'cat_file.c',
  'chart.c',
  'config.c',
  'copies.c',
  'edit.c',
  'index.c',
  'inspect.c',
  'repository.c',
  'scout.c',
  'sweep.c',
  'unstage.c',
  'watch.c',
)
