#include "common/trace/missing_figures.hpp"

#include <fmt/format.h>

namespace kernelpad::tracing {

void MissingFigures::note(const Event& kernel) {
    m_has_kernels = true;
    for_each_arg(kernel.detail, [this](const auto& arg) {
        if (!arg.text.empty()) {
            std::erase(m_missing, arg.key);
        }
    });
}

void MissingFigures::warn(Trace& trace, const fs::path& file) const {
    if (m_has_kernels && !m_missing.empty()) {
        trace.warnings.push_back(
            fmt::format("{} lacks these figures, or has them under names that kernelpad does not know: {}",
                        file.filename().string(), fmt::join(m_missing, ", ")));
    }
}

}  // namespace kernelpad::tracing
