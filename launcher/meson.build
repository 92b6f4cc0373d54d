subdir('layers/actions')
subdir('layers/egress')
subdir('layers/git')
subdir('layers/limits')
subdir('layers/record')
subdir('layers/secrets')
subdir('layers/stage')
subdir('layers/watch')

subdir('features/control')
subdir('features/lasting')
subdir('features/reach')
subdir('features/respond')
subdir('features/snapshot')
subdir('features/terminal')

subdir('cli')
subdir('host')
subdir('plan')
subdir('profile')
subdir('report')
subdir('sandbox')
subdir('score')
subdir('store')
subdir('supervise')
subdir('survey')

# Loading these costs a tenth of a launch, so they are linked in where their archives exist.
launcher_dependencies = [egress]
has_archives = true
foreach name, library : {'jansson': 'jansson', 'libsodium': 'sodium', 'yaml-0.1': 'yaml'}
  shared = dependency(name)
  archive = cc.find_library(library, static: true, required: get_option('static_libraries'))
  launcher_dependencies += archive.found() ? [shared.partial_dependency(compile_args: true), archive] : shared
  has_archives = has_archives and archive.found()
endforeach

launcher = declare_dependency(
  link_with: static_library(
    'launcher',
    cli_sources,
    git_sources,
    host_sources,
    limits_sources,
    plan_sources,
    profile_sources,
    sandbox_sources,
    store_sources,
    score_sources,
    secrets_sources,
    supervise_sources,
    survey_sources,
    actions_sources,
    builtin_profiles,
    control_sources,
    respond_sources,
    filters,
    lasting_sources,
    record_sources,
    snapshot_sources,
    report_sources,
    stage_sources,
    reach_sources,
    terminal_sources,
    watch_sources,
    include_directories: top,
    dependencies: launcher_dependencies,
    link_with: [probe, common],
  ),
  include_directories: top,
  dependencies: launcher_dependencies,
)

launcher_main = files('cli/main.c')
