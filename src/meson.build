# std::format treats text as UTF-8 only if the literals are.
utf8 = cxx.get_argument_syntax() == 'msvc' ? ['/utf-8'] : []
base_dep = declare_dependency(include_directories: '.', compile_args: utf8, dependencies: threads_dep)

subdir('platform')
subdir('chess')
subdir('network')
subdir('backend')
subdir('evaluator')
subdir('scoring')
subdir('cli')
