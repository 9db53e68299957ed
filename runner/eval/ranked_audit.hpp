#pragma once

#include <functional>

#include "common/job/stages.hpp"
#include "runner/audit/audit.hpp"
#include "runner/audit/backend.hpp"
#include "runner/audit/sandboxed_session.hpp"
#include "runner/eval/control.hpp"

namespace kernelpad {

// What the audit needs of a job whose ranked stage has passed.
struct AuditedJob {
    const Build& build;
    Control& control;
    const Stage& stage;
    // How long the job has taken so far.
    std::chrono::duration<double> time;
    // Runs the ranked stage once more.
    std::function<EvalResult()> measure_again;
};

// The audit's part in one ranked job. It ends in a score whose times are borne out, or in no score.
class RankedAudit {
public:
    // Call this before the build.
    RankedAudit(const BuildContext& context, const Toolchain& toolchain);

    // Call this before each stage that is timed. For the ranked one it returns a lease. Keep that until after review(),
    // so that the reference is timed right beside the stage.
    std::unique_ptr<DeviceLease> before_timing(StageKind kind);

    // Fails `run` if it is refuted, and replaces it if it is measured again. Returns nothing if the stage then fails
    // for another reason than the audit's, or if the machine does not let the audit decide.
    [[nodiscard]] std::optional<Audit> review(const AuditedJob& job, EvalResult& run);

private:
    [[nodiscard]] std::optional<Audit> decide(const AuditedJob& job, EvalResult& run, SessionLimits limits);
    [[nodiscard]] AuditFinding hold_session(const AuditedJob& job, const Claims& claims, SessionLimits limits);
    // Returns the answer of find_forged_timer().
    [[nodiscard]] std::optional<std::string> check_timer(const AuditedJob& job, const Claims& claims,
                                                         const LoosestCase& loosest) const;
    void learn_habits(const AuditedJob& job, const EvalResult& run, const Stage& doubted, const ReferenceInAudit& seen);
    [[nodiscard]] Claims claims_of(const Stage& stage, const EvalResult& run) const;
    [[nodiscard]] Audit refute(EvalResult& run, AuditFinding finding) const;

    const BuildContext& m_context;
    // It is null if the task turns the audit off or needs several GPUs.
    std::unique_ptr<AuditBackend> m_backend;
    double m_contention = 0;
    std::optional<HarnessHabits> m_habits;
};

}  // namespace kernelpad
