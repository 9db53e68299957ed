add_library(kernelpad_launcher STATIC)
kernelpad_sources(kernelpad_launcher . task backend index report records view setup)
target_link_libraries(kernelpad_launcher PUBLIC kernelpad_common $<TARGET_NAME_IF_EXISTS:kernelpad_github> PRIVATE PkgConfig::yaml-cpp)

file(GLOB extras CONFIGURE_DEPENDS */*.cmake)
foreach(extra IN LISTS extras)
  include(${extra})
endforeach()

add_executable(kernelpad cli/main.cpp)
kernelpad_sources(kernelpad cli cli/verbs)
target_link_libraries(kernelpad PRIVATE kernelpad_launcher CLI11::CLI11)
install(TARGETS kernelpad)
