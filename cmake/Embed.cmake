# Writes the source file of kernelpad_embed(). Run with -P.
set(entries "")
foreach(file IN LISTS FILES)
  file(RELATIVE_PATH name ${BASE} ${file})
  file(SIZE ${file} size)
  file(READ ${file} bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  string(APPEND entries "        {\"${name}\", {\"${bytes}\", ${size}}},\n")
endforeach()

file(WRITE ${OUTPUT} "#include <vector>

#include \"common/base/embedded.hpp\"

namespace kernelpad {
std::span<const EmbeddedFile> ${FUNCTION}() {
    static const std::vector<EmbeddedFile> files{
${entries}    };
    return files;
}
}
")
