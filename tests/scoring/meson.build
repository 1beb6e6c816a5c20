test(
  'scoring',
  executable(
    'scoring_test',
    'input_test.cc',
    'score_test.cc',
    dependencies: [test_dep, scoring_dep, network_file_dep],
    override_options: quick_build,
  ),
)
