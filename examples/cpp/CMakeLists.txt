cmake_minimum_required(VERSION 4.4)
project(best_move CXX)

find_package(PkgConfig REQUIRED)
pkg_check_modules(torre REQUIRED IMPORTED_TARGET torre)

add_executable(best_move best_move.cc)
target_compile_features(best_move PRIVATE cxx_std_23)
target_link_libraries(best_move PRIVATE PkgConfig::torre)
