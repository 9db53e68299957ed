# kernelpad_sources(TARGET FOLDER...): adds the .cpp files that lie directly in each folder, except main.cpp.
# A unity build compiles the folders of one call as one file, since the headers cost more than our own code.
function(kernelpad_sources target first)
  string(MAKE_C_IDENTIFIER "${first}" group)
  foreach(folder ${first} ${ARGN})
    file(GLOB files CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/*.cpp)
    list(FILTER files EXCLUDE REGEX "/main\\.cpp$")
    target_sources(${target} PRIVATE ${files})
    set_source_files_properties(${files} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${KERNELPAD_UNITY} UNITY_BUILD_MODE GROUP
                        UNITY_BUILD_CODE_BEFORE_INCLUDE "// NOLINTNEXTLINE(bugprone-suspicious-include)")
endfunction()

# kernelpad_folder_tree(VARIABLE FOLDER): lists the folder and the folders directly in it.
function(kernelpad_folder_tree variable folder)
  file(GLOB children CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${folder}/*)
  list(FILTER children EXCLUDE REGEX "\\.")
  set(${variable} ${folder} ${children} PARENT_SCOPE)
endfunction()

# kernelpad_embed(TARGET FUNCTION BASE FILE...): compiles the files into the target and defines
#     std::span<const kernelpad::EmbeddedFile> kernelpad::FUNCTION();
# Each file is named by its path from BASE. A file may be the output of another build step.
function(kernelpad_embed target function base)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DOUTPUT=${output} -DFUNCTION=${function} -DBASE=${base} "-DFILES=${ARGN}"
            -P ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
    DEPENDS ${ARGN} ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
    COMMENT "Embedding ${function}"
    VERBATIM)
  target_sources(${target} PRIVATE ${output})
  set_source_files_properties(${output} PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)
endfunction()
