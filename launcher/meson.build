launcher_sources = []
subdir('backend')
subdir('backend/calls')
subdir('backend/landlock')
subdir('backend/namespace')
subdir('cli')
subdir('confine')
subdir('core')
subdir('core/state')
subdir('engine')
subdir('engine/control')
subdir('engine/score')
subdir('engine/session')
subdir('modules/agent')
subdir('modules/ask')
subdir('modules/audit')
subdir('modules/blocks')
subdir('modules/caches')
subdir('modules/devices')
subdir('modules/egress')
subdir('modules/environment')
subdir('modules/filesystem')
subdir('modules/git')
subdir('modules/hints')
subdir('modules/home')
subdir('modules/late_reads')
subdir('modules/limits')
subdir('modules/publish')
subdir('modules/rules')
subdir('modules/secrets')
subdir('modules/settings')
subdir('modules/snapshot')
subdir('modules/staging')
subdir('modules/toolchain')
subdir('modules/tools')
subdir('modules/tripwire')
subdir('modules/tty')
subdir('modules/undo')
subdir('modules/writes')
subdir('report')

launcher_dependencies = [proxy_protocol, snapshot_protocol, dependency('threads')]
launcher_dependencies += libraries['jansson'] + libraries['sodium'] + libraries['yaml']

launcher = declare_dependency(
  link_with: static_library(
    'launcher',
    launcher_sources,
    agent_sources,
    caches_sources,
    calls_sources,
    dialer_sources,
    git_sources,
    lookups_sources,
    patch_sources,
    paths_sources,
    scan_sources,
    score_sources,
    settings_sources,
    toolchain_sources,
    tools_sources,
    terminal_sources,
    stage_sources,
    undo_sources,
    writes_sources,
    builtin_profiles,
    include_directories: top,
    dependencies: launcher_dependencies,
    link_with: [probe, common],
  ),
  include_directories: top,
  dependencies: launcher_dependencies,
)

launcher_main = files('cli/main.c')
