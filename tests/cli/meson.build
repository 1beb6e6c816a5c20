test(
  'cli',
  executable(
    'cli_test',
    'benchmark_test.cc',
    'describe_test.cc',
    'uci_test.cc',
    on_windows ? [] : ['program_test.cc'],
    dependencies: [test_dep, cli_dep, json_dep, network_file_dep],
    override_options: quick_build,
  ),
  env: {'TORRE': torre_exe.full_path()},
  depends: torre_exe,
)
