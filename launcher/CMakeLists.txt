add_library(kernelpad_launcher STATIC)
kernelpad_sources(kernelpad_launcher . task backend index report records view setup)
target_link_libraries(kernelpad_launcher PUBLIC kernelpad_github PRIVATE PkgConfig::yaml-cpp)
include(setup/workflows.cmake)
include(view/view.cmake)
include(service/web/web.cmake)

kernelpad_sources(kernelpad_launcher service service/store service/jobs service/share service/api service/routes
                  service/app)
kernelpad_sources(kernelpad_launcher service/artifacts service/discord service/web remote)
kernelpad_embed(kernelpad_launcher openapi_files ${CMAKE_CURRENT_SOURCE_DIR}/service/api
                ${CMAKE_CURRENT_SOURCE_DIR}/service/api/openapi.json)
target_link_libraries(kernelpad_launcher PRIVATE SQLite::SQLite3)

add_executable(kernelpad cli/main.cpp)
kernelpad_sources(kernelpad cli cli/verbs)
target_link_libraries(kernelpad PRIVATE kernelpad_launcher CLI11::CLI11)
include(cli/completion/completion.cmake)
kernelpad_install_program(kernelpad)
