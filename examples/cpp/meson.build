project('best_move', 'cpp', meson_version: '>=1.3.0', default_options: ['cpp_std=c++23', 'buildtype=release'])

# The installed copy, or else subprojects/torre.
executable('best_move', 'best_move.cc', dependencies: dependency('torre'))
