# Where a package keeps the libraries that it brings along. A plain install has no such folder.
set(KERNELPAD_BUNDLE_DIR lib/kernelpad)

# kernelpad_install_program(TARGET): installs it, linked so that one binary serves the build folder and every package.
function(kernelpad_install_program target)
  file(RELATIVE_PATH bundle ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_PREFIX}/${KERNELPAD_BUNDLE_DIR})
  # A path that CMake rewrites on installing is padded with empty entries, which mean the working folder: a job's.
  set_target_properties(${target} PROPERTIES
    INSTALL_RPATH "$ORIGIN/${bundle}" INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
  # RPATH, unlike RUNPATH, holds for the libraries' own needs too, and a conda folder in LD_LIBRARY_PATH cannot beat it.
  target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
  install(TARGETS ${target})
endfunction()
