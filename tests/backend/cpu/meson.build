cpu_test = executable(
  'cpu_test',
  'allocation_count.cc',
  'cpu_backend_test.cc',
  'host_outputs_test.cc',
  'seats_test.cc',
  'thread_pool_test.cc',
  dependencies: [test_dep, cpu_backend_dep, highway_dep, host_outputs_dep, network_dep, reference_dep],
  override_options: quick_build,
)
test('cpu', cpu_test, timeout: 120)
