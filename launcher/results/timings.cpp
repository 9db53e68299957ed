#include "launcher/results/timings.hpp"

#include <cmath>

#include "common/text/text.hpp"

namespace kernelpad {

std::string audit_status(const Result& result) {
    return result.audit ? std::string(name_of(result.audit->status)) : "";
}

std::string hardware_name(const SystemInfo& system) {
    // kernelbot's runner names every device, one to a line.
    return system.gpu.empty() ? system.cpu : std::string(split_lines(system.gpu).front());
}

std::optional<double> Metric::value_for(const CaseResult& one) const {
    const std::optional<double>& value = one.*member;
    return value && std::isfinite(*value) ? std::optional(*value / divisor) : std::nullopt;
}

}  // namespace kernelpad
