#include "launcher/results/timings.hpp"

#include <cmath>

#include "common/text/text.hpp"

namespace kernelpad {

const EvalResult* timed_stage(const Result& result) {
    // None of its times can be believed.
    if (result.audit && result.audit->status == AuditStatus::refuted) {
        return nullptr;
    }
    for (const StageKind kind : {StageKind::leaderboard, StageKind::benchmark}) {
        if (const EvalResult* stage = result.find_run(kind); stage != nullptr && stage->run) {
            return stage;
        }
    }
    return nullptr;
}

std::string audit_status(const Result& result) {
    return result.audit ? std::string(name_of(result.audit->status)) : "";
}

std::vector<CaseResult> timed_cases(const EvalResult& stage) {
    std::vector<CaseResult> cases = stage.cases();
    std::erase_if(cases, [](const CaseResult& one) { return one.status == "fail" || !one.has_usable_mean(); });
    return cases;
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
