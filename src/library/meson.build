subdir('include')

# The GPU modules are found from the file that holds this code, so it is shared. On Windows nothing is marked for
# export; there it is static, and the modules belong beside the program.
torre_lib = build_target(
  'torre',
  target_type: on_windows ? 'static_library' : 'shared_library',
  link_whole: [
    backend_lib,
    chess_lib,
    cpu_backend_lib,
    encoding_lib,
    evaluator_lib,
    formatted_lib,
    host_outputs_lib,
    network_lib,
    platform_lib,
  ],
  install: true,
  kwargs: on_windows ? {} : {'version': meson.project_version(), 'soversion': meson.project_version()},
)

torre_dep = declare_dependency(
  sources: public_header,
  include_directories: 'include',
  link_with: torre_lib,
  dependencies: threads_dep,
)
meson.override_dependency('torre', torre_dep)

# Given as flags, because for a target Meson would make users install the headers of torre's own dependencies.
import('pkgconfig').generate(
  name: 'torre',
  description: 'Evaluates chess positions with Leela residual networks',
  libraries: ['-L${libdir}', '-ltorre', threads_dep],
)
