# std::format treats text as UTF-8 only if the literals are.
utf8 = cxx.get_argument_syntax() == 'msvc' ? ['/utf-8'] : []
formatted_lib = static_library('formatted', 'platform/formatted.cc', cpp_args: utf8, pic: true)
base_dep = declare_dependency(include_directories: '.', compile_args: utf8, link_with: formatted_lib, dependencies: threads_dep)

subdir('platform')
subdir('chess')
subdir('network')
subdir('backend')
subdir('evaluator')
subdir('scoring')
subdir('cli')
