cmake_minimum_required(VERSION 3.23)
project(kernelpad VERSION 0.3.0 LANGUAGES CXX)

option(BUILD_TESTING "Build the tests and benchmarks" ON)
option(KERNELPAD_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(KERNELPAD_UNITY "Compile a few folders at a time as one file: a faster cold build, slower rebuilds" OFF)
option(KERNELPAD_WERROR "Treat warnings as errors, as the presets do" OFF)

include(GNUInstallDirs)
include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Sources.cmake)
include(cmake/Install.cmake)

add_subdirectory(common)
add_subdirectory(github)
add_subdirectory(launcher)
add_subdirectory(runner)
add_subdirectory(packaging)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
