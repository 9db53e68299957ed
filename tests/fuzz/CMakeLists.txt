target_sources(unit-runner PRIVATE properties.cpp)

# libFuzzer needs clang, whichever compiler builds the rest. The target `fuzzers` builds build/tests/fuzz/fuzz-NAME.
# The choice is not cached, since `scripts/test --all` may install a newer clang after the first build.
find_program(clang NAMES clang++-19 clang++ NO_CACHE)
set(fuzzer_runtime "")
if(clang)
  execute_process(COMMAND ${clang} -dumpversion OUTPUT_VARIABLE clang_version)
  execute_process(COMMAND ${clang} -print-resource-dir OUTPUT_VARIABLE resources OUTPUT_STRIP_TRAILING_WHITESPACE)
  file(GLOB fuzzer_runtime ${resources}/lib/*/libclang_rt.fuzzer*)
endif()
# The fuzzers bring their own sanitizers, so a sanitizer build would only repeat them.
if(KERNELPAD_SANITIZE)
  return()
elseif(NOT fuzzer_runtime OR clang_version VERSION_LESS 16)
  # An older clang cannot compile libstdc++'s ranges.
  add_test(NAME fuzz COMMAND ${CMAKE_COMMAND} -E echo "skipped: clang 16 or later with libFuzzer is not installed")
  set_tests_properties(fuzz PROPERTIES SKIP_REGULAR_EXPRESSION "skipped")
  return()
endif()

# clang 19 and g++ mangle some of fmt's names differently, so its library cannot be linked.
set(flags -std=c++20 -gline-tables-only -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
          -DFMT_HEADER_ONLY -I${PROJECT_SOURCE_DIR})

# The code under test is compiled as one file, since its headers cost more than it does.
file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/common/base/*.cpp ${PROJECT_SOURCE_DIR}/common/text/*.cpp
     ${PROJECT_SOURCE_DIR}/common/json/*.cpp ${PROJECT_SOURCE_DIR}/common/job/*.cpp)
list(APPEND sources runner/eval/redact.cpp runner/eval/result_parser.cpp runner/eval/stage_verdict.cpp
     runner/sandbox/ending.cpp tests/fuzz/properties.cpp)
list(TRANSFORM sources REPLACE ".+" "#include \"\\0\"\n")
string(JOIN "" includes ${sources})
file(CONFIGURE OUTPUT fuzzed.cpp CONTENT "@includes@" @ONLY)
set(objects ${CMAKE_CURRENT_BINARY_DIR}/fuzzed.o)
add_custom_command(
  OUTPUT ${objects}
  COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} ${clang} ${flags} -DKERNELPAD_VERSION="${PROJECT_VERSION}"
          -MD -MF ${objects}.d -c ${CMAKE_CURRENT_BINARY_DIR}/fuzzed.cpp -o ${objects}
  DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/fuzzed.cpp
  DEPFILE ${objects}.d
  VERBATIM)

set(programs "")
foreach(name result_lines payload)
  set(program ${CMAKE_CURRENT_BINARY_DIR}/fuzz-${name})
  add_custom_command(
    OUTPUT ${program}
    COMMAND ${clang} ${flags} -DKERNELPAD_PROPERTY=check_${name} ${CMAKE_CURRENT_SOURCE_DIR}/target.cpp
            ${objects} $<TARGET_FILE:Boost::json> $<TARGET_FILE:Boost::container>
            $<TARGET_FILE:OpenSSL::Crypto> $<TARGET_FILE:ZLIB::ZLIB> -o ${program}
    DEPENDS target.cpp ${objects}
    VERBATIM)
  list(APPEND programs ${program})

  # New inputs go to the first folder, so the checked-in ones stay as they are.
  file(MAKE_DIRECTORY ${program}-found)
  add_test(NAME fuzz-${name} COMMAND ${program} -seed=1 -max_total_time=5 -max_len=2048 -verbosity=0 -print_final_stats=1
                                     ${program}-found ${CMAKE_CURRENT_SOURCE_DIR}/corpus/${name})
  set_tests_properties(fuzz-${name} PROPERTIES FIXTURES_REQUIRED fuzzers)
endforeach()

add_custom_target(fuzzers DEPENDS ${programs})
add_test(NAME fuzz-build COMMAND ${CMAKE_COMMAND} --build ${PROJECT_BINARY_DIR} --target fuzzers)
set_tests_properties(fuzz-build PROPERTIES FIXTURES_SETUP fuzzers)
