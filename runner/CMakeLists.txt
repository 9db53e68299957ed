add_library(kernelpad_runner STATIC)
kernelpad_sources(kernelpad_runner system toolchain sandbox eval input profile)
target_link_libraries(kernelpad_runner PUBLIC kernelpad_common $<TARGET_NAME_IF_EXISTS:kernelpad_github> ${CMAKE_DL_LIBS})
kernelpad_embed(kernelpad_runner python_scripts ${CMAKE_CURRENT_SOURCE_DIR}/toolchain/python
                ${CMAKE_CURRENT_SOURCE_DIR}/toolchain/python/sitecustomize.py ${CMAKE_CURRENT_SOURCE_DIR}/toolchain/python/probe.py)

file(GLOB extras CONFIGURE_DEPENDS */*.cmake)
foreach(extra IN LISTS extras)
  include(${extra})
endforeach()

add_executable(kernelpad-runner main.cpp)
target_link_libraries(kernelpad-runner PRIVATE kernelpad_runner)
install(TARGETS kernelpad-runner)
