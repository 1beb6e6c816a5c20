subdir('cpu')

conformance_test = executable(
  'conformance_test',
  'conformance_test.cc',
  'cuda/kernels_test.cc',
  dependencies: samples_dep,
  override_options: quick_build,
)
test('backends', conformance_test, depends: gpu_modules, protocol: 'gtest', timeout: 600)

decisions_test = executable(
  'decisions_test',
  'batching_test.cc',
  'choice_test.cc',
  'cuda/plan_test.cc',
  dependencies: [test_dep, backend_dep, plan_dep],
  override_options: quick_build,
)
test('decisions', decisions_test)
