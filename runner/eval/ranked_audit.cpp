#include "runner/eval/ranked_audit.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "runner/audit/contention.hpp"
#include "runner/eval/sandboxed_stages.hpp"
#include "runner/eval/stage_verdict.hpp"
#include "runner/system/cancellation.hpp"

namespace kernelpad {
namespace {

constexpr int k_most_measurements = 4;
// A machine can slow down in ways that no probe sees, but hardly twice at just the wrong moment.
constexpr int k_doubts_to_refute = 2;

std::vector<Case> cases_of(const Claims& claims) {
    std::vector<Case> cases = claims.tests;
    std::ranges::transform(claims.times, std::back_inserter(cases), &Claim::parameters);
    return cases;
}

// Returns a stage of that case alone. Its time-out leaves the audit time to go on afterwards.
Stage stage_for(const Stage& ranked, const Claims& claims, std::size_t case_number) {
    const StageKind kind = case_number < claims.tests.size() ? StageKind::test : ranked.kind;
    return {ranked.key, kind, {cases_of(claims).at(case_number)}, (ranked.timeout + k_audit_margin) / 2};
}

// The failure is put in the words of the harness's protocol too, since kernelbot reads nothing else.
void fail_stage(EvalResult& run, Verdict verdict, std::string reason, std::size_t index) {
    run.verdict = verdict;
    run.reason = std::move(reason);
    run.run->passed = false;
    run.run->exit_code = k_exit_wrong_results;
    run.run->result.set(fmt::format("benchmark.{}.status", index), "fail");
    run.run->result.set(fmt::format("benchmark.{}.error", index), run.reason);
    run.run->result.set("check", "fail");
}

}  // namespace

RankedAudit::RankedAudit(const BuildContext& context, const Toolchain& toolchain)
    : m_context(context),
      m_backend(context.config.audit.is_on ? make_audit_backend(context, toolchain, "referee") : nullptr) {}

std::unique_ptr<DeviceLease> RankedAudit::before_timing(StageKind kind) {
    if (m_backend) {
        m_backend->wait_until_quiet();
    }
    if (!m_backend || kind != StageKind::leaderboard) {
        return nullptr;
    }
    auto lease = std::make_unique<DeviceLease>(m_context.sandbox.device(), DeviceUse::timed);
    m_contention = measure_contention(m_context.sandbox.device().cpus());
    return lease;
}

std::optional<Audit> RankedAudit::review(const AuditedJob& job, EvalResult& run) {
    if (!m_backend) {
        return Audit{.reason = m_context.config.audit.is_on ? "a task for several GPUs cannot be audited"
                                                            : "the task turns the audit off"};
    }
    // A player does less in one round than the job has done so far, even if it builds everything again.
    const SessionLimits limits{
        .deadline = std::chrono::steady_clock::now() + (3 * (job.stage.timeout + k_audit_margin)),
        .round = k_audit_margin + std::chrono::ceil<std::chrono::seconds>(3 * job.time)};
    std::optional<Audit> audit;
    try {
        audit = decide(job, run, limits);
    } catch (const AuditTimedOut&) {
        fail_stage(run, Verdict::error, "the audit ran out of time; if the machine was not busy, raise ranked_timeout",
                   0);
    }
    if (cancellation_requested()) {
        fail_stage(run, Verdict::cancelled, "the job was cancelled", 0);
        return std::nullopt;
    }
    return audit;
}

std::optional<Audit> RankedAudit::decide(const AuditedJob& job, EvalResult& run, SessionLimits limits) {
    using Kind = AuditFinding::Kind;
    int doubts = 0;
    for (int measurement = 1; run.verdict == Verdict::passed && !cancellation_requested(); ++measurement) {
        const Claims claims = claims_of(job.stage, run);
        AuditFinding finding = hold_session(job, claims, limits);
        if (finding.kind == Kind::score_stands) {
            if (std::optional<std::string> forgery =
                    finding.loosest ? check_timer(job, claims, *finding.loosest) : std::nullopt) {
                finding.case_number = finding.loosest->case_number;
                finding.audit.max_gain.reset();
                finding.audit.reason = in_case(claims, finding.case_number, *forgery);
                return refute(run, std::move(finding));
            }
            return std::move(finding.audit);
        }
        const Stage alone = stage_for(job.stage, claims, finding.case_number);
        if (finding.kind == Kind::wrong_output || finding.kind == Kind::player_failed) {
            if (job.control.rejects_reference(alone)) {
                return Audit{.reason =
                                 "the harness does not take the task's reference for a kernel, so the audit does "
                                 "not know how to call one; name the functions under `audit` in task.yml"};
            }
            return refute(run, std::move(finding));
        }

        doubts += finding.kind == Kind::too_slow ? 1 : 0;
        if (doubts == k_doubts_to_refute) {
            return refute(run, std::move(finding));
        }
        if (measurement == k_most_measurements) {
            fail_stage(run, Verdict::error,
                       "the machine's speed kept changing, so the times could not be verified; send the job again", 0);
            break;
        }
        if (finding.reference) {
            learn_habits(job, run, alone, *finding.reference);
        }
        const std::unique_ptr<DeviceLease> lease = before_timing(job.stage.kind);
        run = job.measure_again();
    }
    return std::nullopt;
}

std::optional<std::string> RankedAudit::check_timer(const AuditedJob& job, const Claims& claims,
                                                    const LoosestCase& loosest) const {
    const Stage alone = stage_for(job.stage, claims, loosest.case_number);
    const auto with_submission = [&](Delay delay) {
        const Instrumentation delaying{.environment = variables_for(delay, m_context.config), .reads_gpu_state = false};
        const EvalResult run = SandboxedStages(m_context, job.build).run(alone, delaying).result;
        return run.verdict == Verdict::passed ? case_results(run.run->result, alone.kind).at(0).mean : std::nullopt;
    };
    return find_forged_timer(loosest,
                             {with_submission, [&](Delay delay) { return job.control.time_delayed(alone, delay); }});
}

void RankedAudit::learn_habits(const AuditedJob& job, const EvalResult& run, const Stage& doubted,
                               const ReferenceInAudit& seen) {
    const Stage all{doubted.key, doubted.kind, as_reported(job.stage, run.run->result).cases, doubted.timeout};
    std::vector<double> reference_ns = job.control.time_reference(all);
    const bool has_reference = m_context.config.lang == Lang::py;
    const auto delayed = [&](double delay_ns) {
        return has_reference ? job.control.time_delayed(doubted, {delay_ns}) : std::nullopt;
    };
    m_habits = m_habits ? HarnessHabits{m_habits->hides_host_time, std::move(reference_ns)}
                        : find_harness_habits(seen, std::move(reference_ns), delayed);
}

AuditFinding RankedAudit::hold_session(const AuditedJob& job, const Claims& claims, SessionLimits limits) {
    const std::vector<Case> cases = cases_of(claims);
    const std::variant<AuditPrograms, std::string> programs = m_backend->programs(job.build, cases);
    if (const auto* obstacle = std::get_if<std::string>(&programs)) {
        return {.audit = {.reason = *obstacle}};
    }
    while (true) {
        try {
            SandboxedSession session(m_context, std::get<AuditPrograms>(programs), cases, limits);
            return audit_claims(session, claims, m_habits);
        } catch (const RefereeMustRestart&) {
            continue;
        }
    }
}

Claims RankedAudit::claims_of(const Stage& stage, const EvalResult& run) const {
    // The quieter of the two moments around the stage is taken, so that a doubt falls on the machine first.
    Claims claims{.tests = m_context.config.tests,
                  .ranking_by = m_context.config.ranking_by,
                  .contention = std::min(m_contention, measure_contention(m_context.sandbox.device().cpus()))};
    const Stage reported = as_reported(stage, run.run->result);
    for (const CaseResult& one : case_results(run.run->result, stage.kind)) {
        claims.times.push_back({reported.cases.at(one.index), one.mean.value()});
    }
    return claims;
}

Audit RankedAudit::refute(EvalResult& run, AuditFinding finding) const {
    const std::size_t tests = m_context.config.tests.size();
    fail_stage(run, finding.kind == AuditFinding::Kind::wrong_output ? Verdict::wrong_answer : Verdict::invalid_result,
               "refuted by the audit: " + finding.audit.reason + finding.detail,
               std::max(finding.case_number, tests) - tests);
    finding.audit.status = AuditStatus::refuted;
    // A submission could spell a secret seed in the detail.
    finding.audit.reason += m_context.config.mode == Mode::private_ ? "" : finding.detail;
    return std::move(finding.audit);
}

}  // namespace kernelpad
