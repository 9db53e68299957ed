#pragma once

#include <span>
#include <string_view>

namespace kernelpad {

// A file compiled into the program by kernelpad_embed() in cmake/Sources.cmake.
struct EmbeddedFile {
    std::string_view name;
    std::string_view bytes;
};

}  // namespace kernelpad
