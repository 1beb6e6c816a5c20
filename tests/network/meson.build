executable('planes', 'planes_main.cc', dependencies: encoding_dep)
test(
  'encode',
  executable('encode_test', 'encode_test.cc', dependencies: [test_dep, encoding_dep], override_options: quick_build),
)
test(
  'load',
  executable(
    'load_test',
    'load_test.cc',
    'seeded_test.cc',
    dependencies: [test_dep, network_file_dep],
    override_options: quick_build,
  ),
)
