# Both of these run inside a sandbox, so they depend on no C++ runtime and no sanitizer. The library is loaded into other
# people's programs, and it needs its tail calls.
add_library(kernelpad_private_paths MODULE ${CMAKE_CURRENT_LIST_DIR}/preload/private_paths.cpp
                                           ${CMAKE_CURRENT_LIST_DIR}/preload/move_by_copy.cpp)
set_target_properties(kernelpad_private_paths PROPERTIES PREFIX "" OUTPUT_NAME private-paths)
add_executable(kernelpad_count_gpus ${CMAKE_CURRENT_LIST_DIR}/probe/count_gpus.cpp)
set_target_properties(kernelpad_count_gpus PROPERTIES OUTPUT_NAME count-gpus
                                                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

foreach(target kernelpad_private_paths kernelpad_count_gpus)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(${target} PRIVATE -O2 -fno-sanitize=all -fno-exceptions -fno-threadsafe-statics
                         -fvisibility=hidden -Wp,-U_FORTIFY_SOURCE -U_GLIBCXX_ASSERTIONS)
  target_link_options(${target} PRIVATE -fno-sanitize=all -s LINKER:--as-needed)
  add_dependencies(kernelpad_runner ${target})
endforeach()
kernelpad_embed(kernelpad_runner preload_files ${CMAKE_CURRENT_BINARY_DIR} ${CMAKE_CURRENT_BINARY_DIR}/private-paths.so)
kernelpad_embed(kernelpad_runner gpu_probe_files ${CMAKE_CURRENT_BINARY_DIR} ${CMAKE_CURRENT_BINARY_DIR}/count-gpus)
