file(GLOB harness_headers CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/kernelpad/*.hpp)
kernelpad_embed(kernelpad_runner harness_headers ${CMAKE_CURRENT_LIST_DIR} ${harness_headers})
