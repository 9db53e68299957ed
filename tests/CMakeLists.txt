find_package(doctest CONFIG REQUIRED)

add_library(kernelpad_test_main OBJECT unit/main.cpp)
target_link_libraries(kernelpad_test_main PUBLIC doctest::doctest)

# A program for each folder of unit tests. The launcher and the runner never share one.
function(kernelpad_unit_tests name library)
  add_executable(unit-${name})
  kernelpad_sources(unit-${name} unit/${name})
  target_link_libraries(unit-${name} PRIVATE ${library} kernelpad_test_main)
  # Optimising assertions costs build time and buys nothing.
  target_compile_options(unit-${name} PRIVATE -O0 -Wp,-U_FORTIFY_SOURCE)
  target_compile_definitions(unit-${name} PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
  set_target_properties(unit-${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME unit-${name} COMMAND unit-${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

kernelpad_unit_tests(common kernelpad_common)
kernelpad_unit_tests(trace kernelpad_common)
kernelpad_unit_tests(github kernelpad_github)
kernelpad_unit_tests(launcher kernelpad_launcher)
kernelpad_unit_tests(runner kernelpad_runner)
kernelpad_unit_tests(harness kernelpad_common)

add_subdirectory(fuzz)

# The system's interpreter first: it is the one that sees the distribution's pytest.
find_program(KERNELPAD_TEST_PYTHON python3 HINTS /usr/bin REQUIRED)
file(GLOB suites CONFIGURE_DEPENDS */test_*.py)
foreach(suite IN LISTS suites)
  string(REGEX REPLACE "^.*/([a-z]+)/test_(.*)\\.py$" "\\1/\\2" name ${suite})
  add_test(NAME ${name} COMMAND ${KERNELPAD_TEST_PYTHON} -B -m pytest -q ${suite} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT KERNELPAD_BUILD=${PROJECT_BINARY_DIR} TIMEOUT 1200)
endforeach()
set_tests_properties(peers/real_tasks PROPERTIES TIMEOUT 3600)
# The longest suites start first, so that none of them is left to run alone at the end.
set_tests_properties(runner/audit runner/warm_start project/packages cli/loop runner/examples PROPERTIES COST 1000)
