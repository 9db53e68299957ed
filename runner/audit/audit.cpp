#include "runner/audit/audit.hpp"

#include <algorithm>
#include <chrono>

#include <fmt/format.h>

#include "common/text/text.hpp"

namespace kernelpad {
namespace {

// A claim is a mean and the referee takes its quickest round, so an honest one is far inside this.
constexpr double k_tolerance = 1.35;
// For the noise of the hand-over, for code that has gone cold between two calls, and for a CPU that has gone to sleep.
constexpr double k_share_of_handover = 0.05;
constexpr double k_slack_per_call_ns = 5e3;
constexpr double k_slack_per_round_ns = 1e5;

// Less than it takes to read a clock. One such case would decide a geometric mean.
constexpr double k_least_possible_ns = 10;

constexpr std::size_t k_idle_rounds = 7;
constexpr std::size_t k_checked_rounds = 6;
// However slow they are. The first may compile, and a graph may be captured in the next few.
constexpr std::size_t k_fewest_rounds = 3;
constexpr std::size_t k_fewest_rounds_to_refute = 8;
constexpr std::size_t k_most_rounds = 100;
constexpr double k_seconds_of_look = 1;
// A look is clear if the machine's speed around it does not explain what it saw. More are taken to wait out a slow
// spell.
constexpr std::size_t k_clear_looks_to_refute = 2;
constexpr std::size_t k_fewest_looks_to_refute = 3;
constexpr std::size_t k_most_looks = 15;
constexpr std::chrono::seconds k_longest_wait{30};

// Only idle sittings count towards it, since a submission could spend the others' time to have fewer cases audited.
constexpr std::chrono::seconds k_idle_budget{5};
constexpr std::size_t k_fewest_cases = 3;

double quickest(const std::vector<double>& rounds) {
    return std::ranges::min(rounds);
}

// Stands for all but the first, which is unlike the others, and compares with the quickest of a player's.
double low_round(const std::vector<double>& rounds) {
    std::vector<double> later(rounds.begin() + 1, rounds.end());
    std::ranges::sort(later);
    return later[rounds.size() / 4];
}

class CaseAudit {
public:
    CaseAudit(Court& court, const Claim& claim, double crowding)
        : m_court(court), m_claim(claim), m_crowding(crowding), m_spec(case_line(claim.parameters)) {}

    // Whether the case can be audited at all.
    bool measure_handover() {
        const auto began = std::chrono::steady_clock::now();
        Sitting idle = sit(Role::idle, [](const auto& rounds, double seconds) {
            return rounds.size() >= (seconds < k_seconds_of_look ? k_idle_rounds : k_fewest_rounds);
        });
        if (idle.failed()) {
            conclude(AuditStatus::unsupported,
                     idle.wrong ? "the task's reference fails the audit: " + *idle.wrong : idle.trouble + idle.detail);
            return false;
        }
        m_handover_ns = std::max(m_handover_ns, low_round(idle.rounds_ns));
        m_idle = std::move(idle);
        m_idle_time = std::chrono::ceil<std::chrono::seconds>(std::chrono::steady_clock::now() - began);
        return true;
    }

    void try_submission() {
        double audited_ns = HUGE_VAL;
        std::size_t clear_looks = 0;
        const auto wait_ends = std::chrono::steady_clock::now() + k_longest_wait;
        const auto is_worth_waiting = [&] {
            return clear_looks < k_clear_looks_to_refute && std::chrono::steady_clock::now() < wait_ends;
        };
        for (std::size_t look = 0; look < (is_worth_waiting() ? k_most_looks : k_fewest_looks_to_refute); ++look) {
            // The machine may have changed since.
            if (look > 0 && !measure_handover()) {
                return;
            }
            const double crowding_before = look > 0 ? m_court.crowding() : m_crowding;
            // One look is as long as the harness's, for a kernel that tunes itself over its first calls.
            const double seconds = std::max(k_seconds_of_look, look == 1 ? 2 * m_claim.stage_seconds : 0);
            const Sitting played = play(Role::submission, m_claim.mean_ns, seconds);
            if (played.failed()) {
                judge_failure(played);
                return;
            }
            audited_ns = std::min(audited_ns, less_handover(played));
            m_finding.audit.cases = {{m_spec, m_claim.mean_ns, audited_ns, m_handover_ns + slack_ns()}};
            if (audited_ns <= limit_for(m_claim.mean_ns)) {
                m_idle.inputs_vary
                    ? conclude(AuditStatus::confirmed, "")
                    : conclude(AuditStatus::inconclusive,
                               "the inputs are the same for every seed, so an output could be remembered");
                return;
            }
            const double slowdown = std::max({m_crowding, crowding_before, m_court.crowding()}) / m_crowding;
            clear_looks += quickest(played.rounds_ns) > slowdown * (m_handover_ns + limit_for(m_claim.mean_ns)) ? 1 : 0;
        }
        const std::string gap = fmt::format("a call takes at least {}, and the harness reported {}",
                                            format_nanoseconds(audited_ns), format_nanoseconds(m_claim.mean_ns));
        const std::string excuse =
            clear_looks < k_clear_looks_to_refute ? "the machine has become busier since" : find_excuse(audited_ns);
        excuse.empty() ? refute(Verdict::invalid_result, gap, "")
                       : conclude(AuditStatus::inconclusive, fmt::format("{}, but {}", gap, excuse));
    }

    void refute(Verdict verdict, const std::string& reason, std::string detail) {
        conclude(AuditStatus::refuted, reason);
        m_finding.verdict = verdict;
        m_finding.index = m_claim.index;
        m_finding.detail = std::move(detail);
    }

    [[nodiscard]] AuditFinding finding() && { return std::move(m_finding); }

private:
    [[nodiscard]] Sitting sit(Role role, decltype(SittingOrder::is_enough) is_enough) const {
        return m_court.sit({role, m_claim.parameters, m_claim.mean_ns, m_idle.plan, m_idle_time, std::move(is_enough)});
    }

    // Until it has been seen to be as quick as that, or has had its chance.
    [[nodiscard]] Sitting play(Role role, double claimed_ns, double most_seconds) const {
        return sit(role, [&](const std::vector<double>& rounds, double seconds) {
            const bool is_late = seconds >= most_seconds || rounds.size() >= k_most_rounds;
            return quickest(rounds) - m_handover_ns <= limit_for(claimed_ns)
                       ? rounds.size() >= (is_late ? k_fewest_rounds : k_checked_rounds)
                       : is_late && rounds.size() >= k_fewest_rounds_to_refute;
        });
    }

    [[nodiscard]] double less_handover(const Sitting& sitting) const {
        return std::max(0.0, quickest(sitting.rounds_ns) - m_handover_ns);
    }

    [[nodiscard]] double slack_ns() const {
        return k_slack_per_call_ns + (k_slack_per_round_ns / static_cast<double>(m_idle.calls_in_round)) +
               m_court.unseen_host_ns().value_or(0);
    }

    [[nodiscard]] double limit_for(double claimed_ns) const {
        return (k_tolerance * claimed_ns) + (k_share_of_handover * m_handover_ns) + slack_ns();
    }

    // The submission's doing, unless a player without it fails too.
    void judge_failure(const Sitting& played) {
        const Sitting control =
            sit(m_court.has_reference() ? Role::reference : Role::idle, [&](const auto& rounds, double /*seconds*/) {
                return rounds.size() > std::max(played.rounds_ns.size(), k_fewest_rounds);
            });
        if (control.failed()) {
            conclude(AuditStatus::inconclusive, "the audit fails here without the submission too: " +
                                                    control.wrong.value_or(control.trouble + control.detail));
        } else if (m_court.has_reference() && !m_court.time_reference(m_claim.parameters, 0)) {
            conclude(AuditStatus::inconclusive,
                     "the submission fails the audit, but so does the reference as a submission in the harness; is the "
                     "kernel named and called as the audit expects?");
        } else if (played.wrong) {
            refute(Verdict::wrong_answer, "the output is wrong for a fresh input", ": " + *played.wrong);
        } else {
            refute(Verdict::invalid_result, played.trouble + " once the submission was loaded", played.detail);
        }
    }

    // Why an honest submission might read that slow, or "".
    [[nodiscard]] std::string find_excuse(double audited_ns) const {
        if (!m_court.has_reference()) {
            return {};
        }
        const std::optional<HarnessTime> fair = m_court.time_reference(m_claim.parameters, 0);
        if (!fair) {
            return "the harness gives no time for the task's reference to compare with";
        }
        const Sitting control = play(Role::reference, fair->mean_ns / k_tolerance, 2 * k_seconds_of_look);
        if (control.failed()) {
            return "the task's reference fails the audit";
        }
        // What the audit adds to an honest time. The quickest round would understate it, but a slow reference's noise
        // must not count as more than the hand-over.
        const double added_ns = std::max(
            {0.0, less_handover(control) - fair->mean_ns,
             std::min(m_handover_ns, low_round(control.rounds_ns) - low_round(m_idle.rounds_ns) - fair->mean_ns)});
        if (less_handover(control) > limit_for(fair->mean_ns) || audited_ns <= limit_for(m_claim.mean_ns) + added_ns) {
            return fmt::format("the task's reference reads slower in the audit too, at {} for {}",
                               format_nanoseconds(less_handover(control)), format_nanoseconds(fair->mean_ns));
        }
        if (m_court.unseen_host_ns()) {
            return {};
        }
        // A device's timer does not see the host while earlier work is still queued, or when a graph is replayed.
        const double delay_ns = audited_ns - m_claim.mean_ns;
        const std::optional<HarnessTime> delayed = m_court.time_reference(m_claim.parameters, delay_ns);
        const bool is_seen =
            delayed && delayed->mean_ns - fair->mean_ns - (3 * (delayed->error_ns + fair->error_ns)) > delay_ns / 2;
        return is_seen ? "" : "this harness may not count that much time on the host";
    }

    void conclude(AuditStatus status, const std::string& reason) {
        m_finding.audit.status = status;
        m_finding.audit.reason =
            reason.empty() ? "" : fmt::format("in benchmark {} ({}), {}", m_claim.index, m_spec, reason);
    }

    Court& m_court;
    const Claim& m_claim;
    double m_crowding;
    std::string m_spec;
    Sitting m_idle;
    std::chrono::seconds m_idle_time{};
    double m_handover_ns = 0;
    AuditFinding m_finding;
};

}  // namespace

AuditFinding audit_claims(Court& court, const std::vector<Claim>& claims, double crowding) {
    for (const Claim& claim : claims) {
        if (claim.mean_ns < k_least_possible_ns) {
            CaseAudit impossible(court, claim, crowding);
            impossible.refute(Verdict::invalid_result, "no call is as quick as " + format_nanoseconds(claim.mean_ns),
                              "");
            return std::move(impossible).finding();
        }
    }
    if (std::string obstacle = court.open(); !obstacle.empty()) {
        return {.audit = {AuditStatus::unsupported, std::move(obstacle)}};
    }
    AuditFinding whole{.audit = {.status = AuditStatus::confirmed}};
    std::chrono::steady_clock::duration spent{};
    for (std::size_t done = 0; done < claims.size() && (done < k_fewest_cases || spent < k_idle_budget); ++done) {
        CaseAudit one(court, claims[done], crowding);
        const auto began = std::chrono::steady_clock::now();
        const bool is_possible = one.measure_handover();
        spent += std::chrono::steady_clock::now() - began;
        if (is_possible) {
            one.try_submission();
        }
        AuditFinding found = std::move(one).finding();
        found.audit.cases.insert(found.audit.cases.begin(), whole.audit.cases.begin(), whole.audit.cases.end());
        if (found.audit.status == AuditStatus::refuted) {
            return found;
        }
        whole.audit.cases = std::move(found.audit.cases);
        if (whole.audit.status == AuditStatus::confirmed) {
            whole.audit.status = found.audit.status;
            whole.audit.reason = std::move(found.audit.reason);
        }
    }
    if (whole.audit.status == AuditStatus::confirmed) {
        const auto is_brief = [](const AuditedCase& one) { return one.claimed_ns < one.resolution_ns; };
        const auto brief = std::ranges::count_if(whole.audit.cases, is_brief);
        whole.audit.reason = fmt::format(
            "the outputs were right and no time was refuted in {} of {} benchmarks{}", whole.audit.cases.size(),
            claims.size(), brief > 0 ? fmt::format("; {} of these times are below the resolution", brief) : "");
    } else if (!whole.audit.cases.empty()) {
        whole.audit.status = AuditStatus::inconclusive;
    }
    return whole;
}

}  // namespace kernelpad
