add_library(kernelpad_launcher STATIC)
file(GLOB backends CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} backends/*)
list(FILTER backends EXCLUDE REGEX "\\.")
kernelpad_sources(kernelpad_launcher base task settings index launch backends ${backends} report records history gate
                  profiles view setup remote service service/store service/jobs service/share service/artifacts
                  service/api service/routes service/discord service/web service/app)
target_link_libraries(kernelpad_launcher PUBLIC kernelpad_github PRIVATE PkgConfig::yaml-cpp SQLite::SQLite3)
include(setup/workflows.cmake)
include(setup/new_task.cmake)
include(task/task.cmake)
include(view/view.cmake)
include(service/web/web.cmake)
kernelpad_embed(kernelpad_launcher openapi_files ${CMAKE_CURRENT_SOURCE_DIR}/service/api
                ${CMAKE_CURRENT_SOURCE_DIR}/service/api/openapi.json)

add_executable(kernelpad cli/main.cpp)
kernelpad_sources(kernelpad cli cli/verbs)
target_link_libraries(kernelpad PRIVATE kernelpad_launcher CLI11::CLI11)
include(cli/completion/completion.cmake)
kernelpad_install_program(kernelpad)
