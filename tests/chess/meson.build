executable('perft', 'perft_main.cc', include_directories: '..', dependencies: chess_dep)
test(
  'chess',
  executable(
    'chess_test',
    'notation_test.cc',
    'pgn_test.cc',
    'rules_test.cc',
    dependencies: [test_dep, chess_dep],
    override_options: quick_build,
  ),
)
