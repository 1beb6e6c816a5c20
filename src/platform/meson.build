# This library does without <format>, so that Debian's MinGW, which is GCC 12, can build it for a test under Wine.
on_windows = host_machine.system() == 'windows'
# In a wheel, all binaries lie in the package's folder.
program_install_dir = get_variable('python_package_dir', get_option('bindir'))
module_install_dir = get_variable('python_package_dir', get_option('libdir') / 'torre')

platform_config = configuration_data()
platform_config.set_quoted('TORRE_BIN_DIR', get_option('prefix') / program_install_dir)
platform_config.set_quoted('TORRE_MODULE_DIR', get_option('prefix') / module_install_dir)
platform_config.set_quoted('TORRE_DLL_DIRS', on_windows ? ';'.join(probe.get_variable('runtime_library_dirs')) : '')
configure_file(output: 'folders.h', configuration: platform_config)

dl_dep = meson.get_compiler('cpp').find_library('dl', required: false)
platform_lib = static_library(
  'platform',
  'cores.cc',
  'shared_library.cc',
  on_windows ? 'loader_windows.cc' : 'loader_posix.cc',
  dependencies: [base_dep, dl_dep],
)
platform_dep = declare_dependency(link_with: platform_lib, dependencies: [base_dep, dl_dep])
