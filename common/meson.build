# These need no policy, so the program that compiles policies can use them too.
base_sources = files('buf.c', 'channel.c', 'error.c', 'fd.c', 'look.c', 'path.c', 'pool.c', 'text.c')

policy_lists = custom_target(
  'policy-lists',
  input: files(
    '../policies/commands.list',
    '../policies/environment.list',
    '../policies/git.list',
    '../policies/paths.list',
    '../policies/protected.list',
    '../policies/secrets.list',
  ),
  output: 'policy_lists.c',
  command: [embed, 'lists', '@OUTPUT@', '@INPUT@'],
)

common = static_library(
  'common',
  base_sources,
  files('bounds.c', 'cgroups.c', 'mounts.c', 'quantity.c', 'random.c', 'secret.c'),
  files('capabilities.c', 'cpus.c', 'ini.c', 'landlock.c', 'program.c'),
  files('secret_text.c'),
  policy_lists,
  include_directories: top,
)
