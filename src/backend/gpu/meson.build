gpu_deps = [batching_dep, encoding_dep, platform_dep, probe.get_variable('cublas_dep')]
if for_wheel and not on_windows
  # NVIDIA's wheels lie beside the package. A DT_RPATH also serves their libraries' own dependencies.
  wheel_folders = '$ORIGIN/../nvidia/cu13/lib:$ORIGIN/../nvidia/cublas/lib:$ORIGIN/../nvidia/cudnn/lib'
  gpu_deps += declare_dependency(link_args: ['-Wl,--disable-new-dtags', '-Wl,-rpath,' + wheel_folders])
endif
# These files and the modules' give one name several meanings, so they cannot be compiled as one.
file_by_file = ['unity=off']
gpu_lib = static_library(
  'gpu',
  'arena.cc',
  'blas.cc',
  'gpu_backend.cc',
  'layers.cc',
  'policy_head.cc',
  'runtime.cc',
  'survey.cc',
  dependencies: gpu_deps,
  override_options: file_by_file,
)
gpu_dep = declare_dependency(link_with: gpu_lib, dependencies: gpu_deps)

gpu_module_settings = {
  'name_prefix': '',
  'install': true,
  'install_dir': module_install_dir,
  'override_options': file_by_file,
}
