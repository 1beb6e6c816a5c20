project('highway', 'cpp', version: '1.4.0', license: 'Apache-2.0')

# Only the run-time choice of instruction set needs compiled code.
highway = static_library('hwy', 'hwy/abort.cc', 'hwy/per_target.cc', 'hwy/targets.cc')
highway_dep = declare_dependency(include_directories: include_directories('.', is_system: true), link_with: highway)
