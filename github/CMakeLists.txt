add_library(kernelpad_github STATIC)
kernelpad_sources(kernelpad_github .)
kernelpad_optimise(kernelpad_github 1)
target_link_libraries(kernelpad_github PUBLIC kernelpad_common)
