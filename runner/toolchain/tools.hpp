#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/base/files.hpp"

namespace kernelpad {

// An installed compiler or profiler.
struct Tool {
    fs::path program;
    // All that --version printed.
    std::string version_text;

    // "13.0.88"
    [[nodiscard]] std::string version() const;
};

// On PATH, or else where the CUDA Toolkit and ROCm install themselves.
[[nodiscard]] std::optional<fs::path> locate_tool(std::string_view name);
// The same, with its version.
[[nodiscard]] std::optional<Tool> find_tool(std::string_view name);

}  // namespace kernelpad
