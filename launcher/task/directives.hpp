#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kernelpad {

struct GpuDirective {
    // The name is empty if the line has none.
    std::string name;
    std::size_t line = 0;
};

struct Directives {
    // The line is `#!POPCORN gpu NAME` or `//!POPCORN gpu NAME`. As in popcorn-cli, the first name of the last such
    // line counts.
    std::optional<GpuDirective> gpu;
    // There is a warning for each line that looks like a mistyped directive, up to 20.
    std::vector<std::string> warnings;
};

// The warnings name `file`.
[[nodiscard]] Directives read_directives(std::string_view submission, std::string_view file);

}  // namespace kernelpad
