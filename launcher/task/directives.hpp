#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kernelpad {

struct GpuDirective {
    // Empty if the line names none.
    std::string name;
    std::size_t line = 0;
};

struct Directives {
    // `#!POPCORN gpu NAME` or `//!POPCORN gpu NAME`. As in popcorn-cli, the last such line counts, and its first name.
    std::optional<GpuDirective> gpu;
    // About lines that look like a directive and are none; up to 20.
    std::vector<std::string> warnings;
};

// `file` is for the warnings.
[[nodiscard]] Directives read_directives(std::string_view submission, std::string_view file);

}  // namespace kernelpad
