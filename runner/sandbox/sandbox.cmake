# It is loaded into other people's programs, so it brings no C++ runtime or sanitizer, and it needs its tail calls.
add_library(kernelpad_private_paths MODULE ${CMAKE_CURRENT_LIST_DIR}/preload/private_paths.cpp)
target_compile_options(kernelpad_private_paths PRIVATE -O2 -fno-sanitize=all -fno-exceptions -fno-threadsafe-statics
                       -fvisibility=hidden -Wp,-U_FORTIFY_SOURCE -U_GLIBCXX_ASSERTIONS)
target_link_options(kernelpad_private_paths PRIVATE -fno-sanitize=all -s LINKER:--as-needed)
set_target_properties(kernelpad_private_paths PROPERTIES PREFIX "" OUTPUT_NAME private-paths)
add_dependencies(kernelpad_runner kernelpad_private_paths)
kernelpad_embed(kernelpad_runner preload_files ${CMAKE_CURRENT_BINARY_DIR} ${CMAKE_CURRENT_BINARY_DIR}/private-paths.so)
