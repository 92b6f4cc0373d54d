# These run in confined helpers that astbox forks, so they are linked into it.
git_sources = files(
  'cat_file.c',
  'config.c',
  'edit.c',
  'index.c',
  'repository.c',
  'staged.c',
)
