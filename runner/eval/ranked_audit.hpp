#pragma once

#include <cmath>

#include "common/job/stages.hpp"
#include "runner/audit/courts.hpp"

namespace kernelpad {

// The audit's part in one ranked job.
class RankedAudit {
public:
    // Call before the build.
    RankedAudit(const BuildContext& context, const Toolchain& toolchain);

    // Call before each stage that is timed.
    void before_timing();

    // For a ranked stage that passed, which fails if it is refuted. `job_seconds` is the job's time so far.
    [[nodiscard]] Audit review(const Build& build, const Stage& stage, EvalResult& run, double job_seconds);

private:
    [[nodiscard]] Court* court() const;

    const BuildContext& m_context;
    Proceedings m_proceedings;
    CourtOrReason m_court;
    double m_crowding = HUGE_VAL;
};

}  // namespace kernelpad
