# A program for each source file here, left in the build's tests folder.
file(GLOB programs CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS programs)
  cmake_path(GET source STEM stem)
  string(REPLACE "_" "-" name ${stem})
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE kernelpad_launcher)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endforeach()
