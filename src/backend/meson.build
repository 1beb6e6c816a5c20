host_outputs_lib = static_library('host_outputs', 'host_outputs.cc', 'softmax.cc', dependencies: [base_dep, highway_dep], pic: true)
host_outputs_dep = declare_dependency(link_with: host_outputs_lib, dependencies: base_dep)

reference_lib = static_library('reference', 'reference.cc', dependencies: encoding_dep)
reference_dep = declare_dependency(link_with: reference_lib, dependencies: base_dep)

subdir('cpu')

batching_lib = static_library('batching', 'batching.cc', dependencies: base_dep, pic: true)
batching_dep = declare_dependency(link_with: batching_lib, dependencies: base_dep)

has_cuda = probe.get_variable('cuda_found')
has_cudnn = has_cuda and probe.get_variable('cudnn_found')
backend_lib = static_library(
  'backend',
  'choice.cc',
  'machine.cc',
  'options.cc',
  cpp_args: ['-DTORRE_HAS_CUDA=@0@'.format(has_cuda), '-DTORRE_HAS_CUDNN=@0@'.format(has_cudnn)],
  dependencies: [cpu_backend_dep, platform_dep],
)
backend_dep = declare_dependency(link_with: backend_lib, dependencies: base_dep)

gpu_modules = []
if has_cuda
  subdir('gpu')
endif
subdir('cuda')
if has_cudnn
  subdir('cudnn')
endif
