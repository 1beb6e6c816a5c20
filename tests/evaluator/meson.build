test(
  'evaluator',
  executable(
    'evaluator_test',
    'dispatcher_test.cc',
    'evaluator_test.cc',
    dependencies: [samples_dep, network_file_dep],
    override_options: quick_build,
  ),
)
