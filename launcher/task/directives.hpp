#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace kernelpad {

struct GpuDirective {
    // Empty if the line names none.
    std::string name;
    std::size_t line = 0;
};

// `#!POPCORN gpu NAME` or `//!POPCORN gpu NAME`. As in popcorn-cli, the last such line counts, and its first name.
[[nodiscard]] std::optional<GpuDirective> find_gpu_directive(std::string_view submission);

}  // namespace kernelpad
