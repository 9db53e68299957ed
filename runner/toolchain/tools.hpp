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

    // Returns the version number, such as "13.0.88".
    [[nodiscard]] std::string version() const;
};

// Looks on PATH, and then where the CUDA Toolkit and ROCm install themselves.
[[nodiscard]] std::optional<fs::path> locate_tool(std::string_view name);
// Locates the tool and asks it for its version.
[[nodiscard]] std::optional<Tool> find_tool(std::string_view name);

}  // namespace kernelpad
