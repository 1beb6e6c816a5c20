project('gtest', 'cpp', version: '1.18.0', license: 'BSD-3-Clause')

headers = include_directories('googletest/include', is_system: true)
threads = dependency('threads')
gtest = static_library(
  'gtest',
  'googletest/src/gtest-all.cc',
  'googletest/src/gtest_main.cc',
  include_directories: [headers, 'googletest'],
  dependencies: threads,
  build_by_default: false,
)
gtest_main_dep = declare_dependency(include_directories: headers, link_with: gtest, dependencies: threads)
