# The harness's main file comes first.
set(harness ${CMAKE_CURRENT_LIST_DIR}/python)
file(GLOB harness_modules CONFIGURE_DEPENDS ${harness}/kernelpad_*.py)
kernelpad_embed(kernelpad_launcher python_harness ${harness} ${harness}/eval.py ${harness_modules})
