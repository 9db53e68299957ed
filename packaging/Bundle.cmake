# CPack runs this between installing and packing. It adds the libraries that another machine may lack, with their
# licences, so that the packages need no second build.
cmake_minimum_required(VERSION 3.23)

set(prefix ${CPACK_TEMPORARY_INSTALL_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX})

# The C and C++ runtimes stay the machine's own: the runner loads GPU libraries, which may need newer ones than ours.
set(left_out "^ld-linux" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+)\\.so")
if(CPACK_GENERATOR STREQUAL "DEB")
  # Every Debian and Ubuntu has these under the same name, and mends them.
  list(APPEND left_out "^lib(ssl|crypto|z|bz2|sqlite3)\\.so")
  # Debian's zsh looks in site-functions only under /usr/local.
  file(RENAME ${prefix}/share/zsh/site-functions ${prefix}/share/zsh/vendor-completions)
endif()

# Copies the notice of the Debian package that has the file, and the licence texts to which it refers.
function(add_licence file)
  execute_process(COMMAND dpkg-query --search ${file} OUTPUT_VARIABLE owner ERROR_QUIET)
  string(REGEX MATCH "^[^:,]+" owner "${owner}")
  if(NOT EXISTS /usr/share/doc/${owner}/copyright)
    message(FATAL_ERROR "No Debian package gives a licence for ${file}. Make the packages on Debian or Ubuntu.")
  endif()
  # Boost's packages all carry the same notice, of 2 MB.
  execute_process(COMMAND dpkg-query --show --showformat "\${source:Package}\n" ${owner} OUTPUT_VARIABLE source)
  string(REGEX MATCH "^[^\n]+" source "${source}")
  set(folder ${prefix}/share/doc/kernelpad/third-party)
  file(READ /usr/share/doc/${owner}/copyright notice)
  file(WRITE ${folder}/${source}.copyright "${notice}")
  string(REGEX MATCHALL "/usr/share/common-licenses/[A-Za-z0-9.-]*[A-Za-z0-9]" texts "${notice}")
  file(COPY ${texts} DESTINATION ${folder}/common-licenses FOLLOW_SYMLINK_CHAIN)
endfunction()

file(GLOB programs ${prefix}/bin/*)
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${programs} RESOLVED_DEPENDENCIES_VAR libraries
     PRE_EXCLUDE_REGEXES ${left_out})
file(MAKE_DIRECTORY ${prefix}/${CPACK_KERNELPAD_BUNDLE_DIR})
foreach(library IN LISTS libraries)
  cmake_path(GET library FILENAME soname)
  file(REAL_PATH ${library} library)
  file(COPY_FILE ${library} ${prefix}/${CPACK_KERNELPAD_BUNDLE_DIR}/${soname})
  # A pattern, since dpkg knows some libraries under /lib and others under /usr/lib.
  add_licence(*/${soname})
endforeach()

# These are compiled in.
add_licence(/usr/include/CLI/CLI.hpp)
add_licence(/usr/include/boost/beast.hpp)
