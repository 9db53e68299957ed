file(GLOB harness_headers CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/kernelpad/*.hpp)
kernelpad_embed(kernelpad_runner harness_headers ${CMAKE_CURRENT_LIST_DIR} ${harness_headers})

# Every native harness is linked with this object, by the machine's own compiler.
add_library(kernelpad_stack_dump OBJECT ${CMAKE_CURRENT_LIST_DIR}/stack_dump.cpp)
target_compile_options(kernelpad_stack_dump PRIVATE -O2 -g0 -fPIC -fno-sanitize=all -fno-exceptions -fno-lto
                       -Wp,-U_FORTIFY_SOURCE -U_GLIBCXX_ASSERTIONS)
add_dependencies(kernelpad_runner kernelpad_stack_dump)
kernelpad_embed(kernelpad_runner stack_dump_files ${CMAKE_CURRENT_BINARY_DIR} $<TARGET_OBJECTS:kernelpad_stack_dump>)
