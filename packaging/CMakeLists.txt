install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md TYPE DOC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/examples DESTINATION ${CMAKE_INSTALL_DATADIR}/kernelpad
        PATTERN __pycache__ EXCLUDE)
install(FILES kernelpad.service DESTINATION lib/systemd/system)

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_FILE_NAME kernelpad-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "Kernelpad maintainers <maintainers@users.noreply.kernelpad.example>")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "run, time and profile GPU kernels on GitHub Actions")
set(CPACK_PACKAGE_DESCRIPTION
    "kernelpad takes a GPU kernel and a task, runs them on a GitHub Actions runner
or on this machine, and returns the verdict, the timings and a profile.")

set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/Bundle.cmake)
set(CPACK_KERNELPAD_BUNDLE_DIR ${KERNELPAD_BUNDLE_DIR})

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "bubblewrap, ca-certificates")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "g++, python3")
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA debian/*)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

include(CPack)
