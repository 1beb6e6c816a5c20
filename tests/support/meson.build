network_file_deps = [network_dep, protozero_dep, zlib_dep]
network_file_lib = static_library('network_file', 'network_file.cc', dependencies: [test_dep, network_file_deps])
network_file_dep = declare_dependency(link_with: network_file_lib, dependencies: network_file_deps)

samples_deps = [backend_dep, evaluator_dep, reference_dep]
samples_lib = static_library('samples', 'overflows.cc', 'samples.cc', dependencies: [test_dep, samples_deps])
samples_dep = declare_dependency(link_with: samples_lib, dependencies: [test_dep, samples_deps])
