#pragma once

#include <string_view>
#include <vector>

#include "common/trace/trace.hpp"

namespace kernelpad::tracing {

// Profilers rename their columns from release to release. This class notices a figure that no kernel of a file had,
// so that a name which the reader does not know gives a warning and not just an empty cell.
class MissingFigures {
public:
    // `expected` holds keys of Kernel's args, such as "grid".
    explicit MissingFigures(std::vector<std::string_view> expected) : m_missing(std::move(expected)) {}

    void note(const Event& kernel);
    // Does nothing if the file had no kernel, or if every figure turned up.
    void warn(Trace& trace, const fs::path& file) const;

private:
    std::vector<std::string_view> m_missing;
    bool m_has_kernels = false;
};

}  // namespace kernelpad::tracing
