project(
  'torre',
  'cpp',
  version: '0.1.0',
  meson_version: '>=1.3.0',
  default_options: ['cpp_std=c++23', 'buildtype=release', 'warning_level=2'],
)

cxx = meson.get_compiler('cpp')
# Clang takes its standard library from a GCC, so the library is asked, and not the compiler.
gcc_release = cxx.get_define('_GLIBCXX_RELEASE', prefix: '#include <cstddef>')
if gcc_release != '' and gcc_release.to_int() < 16
  error(
    'torre needs GCC 16 or later, and @0@ has the library of GCC @1@.'.format(' '.join(cxx.cmd_array()), gcc_release),
    'Delete the build folder, and set up again with CXX=g++-16',
  )
endif
# A build folder keeps the standard that it was made with, and a parent's command line overrides the default above.
if get_option('cpp_std').split('++')[-1] in ['none', '11', '14', '17', '20', '2a']
  error('torre needs C++23: pass -D@0@cpp_std=c++23'.format(meson.is_subproject() ? 'torre:' : ''))
endif

threads_dep = dependency('threads')
zlib_dep = dependency('zlib')
zstd_dep = dependency('libzstd')
cli11_dep = dependency('CLI11')
json_dep = dependency('nlohmann_json')
highway_dep = dependency('libhwy', version: '>=1.0.3')
# protozero installs neither a pkg-config file nor a CMake package.
has_protozero = cxx.has_header('protozero/pbf_reader.hpp')
protozero_dep = has_protozero ? declare_dependency() : dependency('protozero')

# The probe's options follow only those of the top-level project, so torre hands over its own where they were set.
probe_options = {}
foreach name : ['cuda', 'cudnn']
  if not get_option(name).auto()
    probe_options += {name: get_option(name).enabled() ? 'enabled' : 'disabled'}
  endif
endforeach
foreach name : ['cudnn_libdirs', 'cudnn_include', 'gencode', 'nvcc', 'nvcc_ccbin']
  value = '\n'.join(get_option(name))
  probe_options += value in ['', 'auto'] ? {} : {name: value}
endforeach
meson.override_dependency('torre-probe-options', declare_dependency(variables: probe_options))
probe = subproject(
  'cuda-probe',
  default_options: ['min_cuda=12.0', 'min_cudnn=8.9', 'min_gpu=60', 'specific_targets=90a', 'options_from=torre-probe-options'],
)

for_wheel = get_option('wheel')
if for_wheel
  python = import('python').find_installation(pure: false)
  python_package_dir = python.get_install_dir() / 'torre'
endif

subdir('src')
torre_exe = executable(
  'torre',
  'src/cli/main.cc',
  dependencies: [cli_dep, cli11_dep],
  install: true,
  install_dir: program_install_dir,
)
subdir(for_wheel ? 'src/python' : 'src/library')
if not for_wheel and not meson.is_subproject()
  subdir('tests')
endif
