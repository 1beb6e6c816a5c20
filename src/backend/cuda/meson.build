# The plan needs no toolkit, so that it can be tested anywhere.
plan_lib = static_library('plan', 'cost_model.cc', 'plan.cc', dependencies: batching_dep)
plan_dep = declare_dependency(link_with: plan_lib, dependencies: batching_dep)
if not has_cuda
  subdir_done()
endif

# Relative to the top-level project, because nvcc misreads some characters that its folder's name may have.
source_folder = (meson.project_source_root() / 'src').replace(meson.global_source_root() / '', '')
kernel_objects = []
kernel_files = [
  'fourier_product',
  'fourier_transform',
  'head_kernels',
  'portable_kernel',
  'product_kernel',
  'resident_kernels',
  'spread_kernel',
  'winograd_kernels',
]
# The kernels and the headers that they include are C++20, the newest that nvcc 12 and 13.0 take. Those toolkits also need
# an older GCC, so what passes between the two compilers must be plain data.
foreach name : kernel_files
  kernel_objects += custom_target(
    input: name + '.cu',
    output: name + '.o',
    depfile: name + '.d',
    command: [
      probe.get_variable('nvcc_command'),
      ['-std=c++20', '-O3', '--expt-relaxed-constexpr', '-I@SOURCE_ROOT@' / source_folder],
      ['-c', '@INPUT@', '-o', '@OUTPUT@', '-MD', '-MF', '@DEPFILE@'],
    ],
  )
endforeach

gpu_modules += shared_module(
  'torre-cuda',
  'fourier_tower.cc',
  'fragment_weights.cc',
  'module.cc',
  'portable_weights.cc',
  'program.cc',
  'resident_weights.cc',
  'winograd_tower.cc',
  kernel_objects,
  cpp_args: '-DTORRE_GENCODE_TARGETS="@0@"'.format(' '.join(probe.get_variable('gencode_targets'))),
  dependencies: [gpu_dep, plan_dep],
  kwargs: gpu_module_settings,
)
