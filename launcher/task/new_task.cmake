file(GLOB new_task CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/new_task/*/*.*)
kernelpad_embed(kernelpad_launcher new_task_files ${CMAKE_CURRENT_LIST_DIR}/new_task ${new_task})
