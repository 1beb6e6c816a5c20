gtest_dep = dependency('gtest', main: true)
test_dep = declare_dependency(include_directories: '.', dependencies: [gtest_dep, base_dep])
# GoogleTest's headers and macros take far longer to compile than the tests take to run.
quick_build = ['optimization=0', 'unity=on', 'unity_size=100']

subdir('support')
subdir('platform')
subdir('chess')
subdir('network')
subdir('backend')
subdir('evaluator')
subdir('scoring')
subdir('cli')
subdir('packages')
subdir('fuzz')
subdir('scripts')
