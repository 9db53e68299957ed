set(kernelbench ${CMAKE_CURRENT_LIST_DIR}/kernelbench)
file(GLOB kernelbench_files CONFIGURE_DEPENDS ${kernelbench}/*.py)
kernelpad_embed(kernelpad_launcher kernelbench_files ${kernelbench} ${kernelbench_files})
