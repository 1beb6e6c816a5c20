cpu_backend_lib = static_library(
  'cpu_backend',
  'convolution.cc',
  'cpu_backend.cc',
  'heads.cc',
  'kernels.cc',
  'layers.cc',
  'matrix.cc',
  'plan.cc',
  'policy_head.cc',
  'processor.cc',
  'seats.cc',
  'thread_pool.cc',
  'tower.cc',
  dependencies: [base_dep, encoding_dep, highway_dep, host_outputs_dep, platform_dep],
  pic: true,
)
cpu_backend_dep = declare_dependency(link_with: cpu_backend_lib, dependencies: base_dep)
