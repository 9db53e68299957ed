#include "runner/eval/ranked_audit.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include <fmt/format.h>

#include "runner/audit/audit.hpp"
#include "runner/eval/sandboxed_stages.hpp"
#include "runner/system/cancellation.hpp"

namespace kernelpad {
namespace {

CourtOrReason make_court(const BuildContext& context, const Toolchain& toolchain, const Proceedings& proceedings) {
    if (!context.config.audit.is_on) {
        return "the task turns the audit off";
    }
    if (context.config.multi_gpu) {
        return "a task for several GPUs cannot be audited";
    }
    const auto* python = std::get_if<PythonInstall>(&toolchain);
    return python != nullptr ? make_python_court(context, *python, proceedings)
                             : make_native_court(context, proceedings);
}

// In an order that the submission cannot know, since the last may be left out.
std::vector<Claim> claims_of(const Stage& stage, const EvalResult& run) {
    const double seconds = std::min(run.run->duration_seconds, static_cast<double>(stage.timeout.count()) / 4);
    std::vector<Claim> claims;
    for (const CaseResult& one : case_results(run.run->result, stage.kind)) {
        claims.push_back({one.index, stage.cases.at(one.index), one.mean.value(), seconds});
    }
    std::ranges::shuffle(claims, std::random_device());
    return claims;
}

// In the words of the harness protocol too, which are all that kernelbot reads.
void fail_stage(EvalResult& run, const AuditFinding& finding) {
    run.verdict = finding.verdict;
    run.reason = "refuted by the audit: " + finding.audit.reason + finding.detail;
    run.run->passed = false;
    run.run->exit_code = k_exit_wrong_results;
    run.run->result.set(fmt::format("benchmark.{}.status", finding.index), "fail");
    run.run->result.set(fmt::format("benchmark.{}.error", finding.index), run.reason);
    run.run->result.set("check", "fail");
}

}  // namespace

RankedAudit::RankedAudit(const BuildContext& context, const Toolchain& toolchain)
    : m_context(context), m_court(make_court(context, toolchain, m_proceedings)) {}

Court* RankedAudit::court() const {
    const auto* court = std::get_if<std::unique_ptr<Court>>(&m_court);
    return court != nullptr ? court->get() : nullptr;
}

void RankedAudit::before_timing() {
    if (court() != nullptr) {
        court()->settle();
        m_crowding = court()->crowding();
    }
}

Audit RankedAudit::review(const Build& build, const Stage& stage, EvalResult& run, double job_seconds) {
    if (court() == nullptr) {
        return {AuditStatus::unsupported, std::get<std::string>(m_court)};
    }
    m_proceedings.build = &build;
    m_proceedings.limit = k_audit_margin + stage.timeout;
    // A player does less than the job has done so far, even if it builds everything again.
    m_proceedings.patience = k_audit_margin + std::chrono::seconds(std::lround(3 * job_seconds));
    m_proceedings.rank = [&](const Build& other, const Case& parameters) -> std::optional<HarnessTime> {
        const Stage alone{stage.key, stage.kind, {parameters}, stage.timeout};
        const EvalResult timed = SandboxedStages(m_context, other).run(alone, {}).result;
        if (timed.verdict != Verdict::passed) {
            return std::nullopt;
        }
        const CaseResult one = case_results(timed.run->result, stage.kind).front();
        return HarnessTime{one.mean.value(), one.std_error.value_or(0)};
    };

    AuditFinding finding = audit_claims(*court(), claims_of(stage, run), std::min(m_crowding, court()->crowding()));
    if (cancellation_requested()) {
        run.verdict = Verdict::cancelled;
        run.run->passed = false;
        return {AuditStatus::inconclusive, "the job was cancelled"};
    }
    if (finding.audit.status == AuditStatus::refuted) {
        fail_stage(run, finding);
        // A submission could spell a secret seed in it.
        finding.audit.reason += m_context.config.mode == Mode::private_ ? "" : finding.detail;
    }
    return std::move(finding.audit);
}

}  // namespace kernelpad
