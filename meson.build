project(
  'astbox',
  'c',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=0.61',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized', 'b_pie=true'],
)

cc = meson.get_compiler('c')
top = include_directories('.')
embed = find_program('scripts/embed.py')

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DASTBOX_VERSION="@0@"'.format(meson.project_version()),
  '-DASTBOX_APPARMOR_PROFILE="@0@"'.format(
    get_option('prefix') / get_option('datadir') / 'astbox/apparmor/astbox',
  ),
  cc.get_supported_arguments(
    '-Wformat=2',
    '-Wmissing-prototypes',
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wundef',
    '-Wvla',
    '-Wwrite-strings',
    '-fcf-protection',
    '-fstack-clash-protection',
    '-fstack-protector-strong',
  ),
  language: 'c',
)
# Fortify needs the optimiser, and hides calls from the sanitizers.
if get_option('optimization') not in ['0', 'plain'] and get_option('b_sanitize') == 'none'
  add_project_arguments('-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=3', language: 'c')
endif
add_project_link_arguments('-Wl,-z,relro,-z,now,-z,noexecstack', language: 'c')
# Every page of astbox is paid for in each launch, and twice in each sandbox's memory.
add_project_link_arguments(
  cc.get_supported_link_arguments('-Wl,--gc-sections', '-Wl,-z,pack-relative-relocs'),
  language: 'c',
)

# astbox looks for the others in its own folder, so they can all be moved together.
program_dir = get_option('libexecdir') / 'astbox'

# Loading these costs a tenth of a launch, so they are linked in where their archives exist.
packages = {'cap': 'libcap', 'jansson': 'jansson', 'sodium': 'libsodium', 'yaml': 'yaml-0.1'}
libraries = {}
has_archives = true
foreach name, package : packages
  shared = dependency(package)
  archive = cc.find_library(name, static: true, required: get_option('static_libraries'))
  libraries += {
    name: archive.found() ? [shared.partial_dependency(compile_args: true), archive] : [shared],
  }
  has_archives = has_archives and archive.found()
endforeach

subdir('policies')
subdir('common')
subdir('probe')
subdir('profiles')
subdir('programs/agent')
subdir('programs/caches')
subdir('programs/calls')
subdir('programs/git')
subdir('programs/lookups')
subdir('programs/patch')
subdir('programs/paths')
subdir('programs/scan')
subdir('programs/score')
subdir('programs/settings')
subdir('programs/dialer')
subdir('programs/proxy/protocol')
subdir('programs/snapshot/protocol')
subdir('programs/toolchain')
subdir('programs/tools')
subdir('programs/terminal')
subdir('programs/stage')
subdir('programs/undo')
subdir('programs/writes')
subdir('launcher')
subdir('programs')

installed = {'install': true, 'install_dir': program_dir}
astbox = executable('astbox', launcher_main, dependencies: launcher, kwargs: installed)
executable('astbox-proxy', proxy_sources, dependencies: proxy_dependencies, kwargs: installed)
executable('astbox-net', net_sources, dependencies: net_dependencies, kwargs: installed)
executable('astbox-snapshot', store_sources, dependencies: store_parts, kwargs: installed)

# So that it runs in any image. The sanitizers cannot be linked so, and some distributions ship no
# archives; it then needs the host's libraries inside.
probe_is_static = (
  has_archives
  and get_option('b_sanitize') == 'none'
  and cc.links('int main(void) { return 0; }', args: ['-static-pie', '-fPIE'], name: 'static PIE')
)
astbox_probe = executable(
  'astbox-probe',
  'programs/probe/main.c',
  dependencies: launcher,
  link_args: probe_is_static ? ['-static-pie'] : [],
  kwargs: installed,
)

# Only these two are for people to run. A relative link lets the prefix be moved.
bin_to_programs = program_dir
foreach _ : get_option('bindir').split('/')
  bin_to_programs = '..' / bin_to_programs
endforeach
if get_option('bindir').startswith('/')
  bin_to_programs = get_option('prefix') / program_dir
endif
foreach name : ['astbox', 'astbox-probe']
  install_symlink(name, pointing_to: bin_to_programs / name, install_dir: get_option('bindir'))
endforeach

doc_dir = get_option('datadir') / 'doc/astbox'
install_data('CHANGELOG.md', 'CONTRIBUTING.md', 'README.md', 'SECURITY.md', install_dir: doc_dir)
install_subdir('docs', install_dir: doc_dir)
install_subdir('examples', install_dir: doc_dir)

subdir('manual')
if get_option('tests')
  subdir('tests')
endif
