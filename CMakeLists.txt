cmake_minimum_required(VERSION 3.23)
project(kernelpad VERSION 0.1.0 LANGUAGES CXX)

option(BUILD_TESTING "Build the tests and benchmarks" ON)
option(KERNELPAD_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(KERNELPAD_UNITY "Compile each folder as one file: a faster cold build, slower rebuilds" OFF)
option(KERNELPAD_WERROR "Treat warnings as errors" ON)

include(GNUInstallDirs)
include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Sources.cmake)

foreach(part common github launcher runner)
  if(EXISTS ${PROJECT_SOURCE_DIR}/${part}/CMakeLists.txt)
    add_subdirectory(${part})
  endif()
endforeach()

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
