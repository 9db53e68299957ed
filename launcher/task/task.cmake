kernelpad_embed(kernelpad_launcher python_harness ${CMAKE_CURRENT_LIST_DIR}/python ${CMAKE_CURRENT_LIST_DIR}/python/eval.py)
