add_library(kernelpad_runner STATIC)
kernelpad_sources(kernelpad_runner system toolchain sandbox eval input profile)
target_link_libraries(kernelpad_runner PUBLIC kernelpad_common kernelpad_github PkgConfig::libseccomp ${CMAKE_DL_LIBS})
set(scripts ${CMAKE_CURRENT_SOURCE_DIR}/toolchain/python)
kernelpad_embed(kernelpad_runner python_scripts ${scripts}
                ${scripts}/compiler.py ${scripts}/probe.py ${scripts}/sitecustomize.py
                ${scripts}/empty_extension.py ${scripts}/no_submission.py)

include(sandbox/sandbox.cmake)
include(harness/harness.cmake)
include(profile/profile.cmake)

add_executable(kernelpad-runner main.cpp)
target_link_libraries(kernelpad-runner PRIVATE kernelpad_runner)
kernelpad_install_program(kernelpad-runner)
