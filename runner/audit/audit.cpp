#include "runner/audit/audit.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "common/job/judge.hpp"
#include "common/text/text.hpp"
#include "runner/audit/claim_check.hpp"

namespace kernelpad {
namespace {

class JobAudit {
public:
    JobAudit(Session& session, const Claims& claims, const std::optional<HarnessHabits>& habits)
        : m_session(session), m_claims(claims), m_habits(habits) {}

    AuditFinding run() {
        const std::size_t count = m_claims.tests.size() + m_claims.times.size();
        std::vector<Calibration> calibrations;
        for (std::size_t number = 0; number < count; ++number) {
            calibrations.push_back(calibrate(m_session, number, claim_of(number) != nullptr));
            const CaseFacts& facts = calibrations.back().facts;
            note_unsupported(number, facts.obstacle.empty() ? facts.weakness : facts.obstacle);
        }
        // If the referee has died of one case, it cannot play the others either.
        const bool can_play = m_finding.audit.reason.empty() || m_session.is_alive();
        for (std::size_t number = 0; can_play && number < count && stands(); ++number) {
            if (calibrations[number].facts.obstacle.empty()) {
                play_case(number, calibrations[number]);
            }
        }
        if (stands()) {
            conclude(calibrations);
        }
        return std::move(m_finding);
    }

private:
    void play_case(std::size_t number, const Calibration& calibration) {
        // Only a GPU can run behind the host, so elsewhere no head start can stand in for time that is not counted.
        const bool is_out_of_reach = m_habits && m_habits->hides_host_time && !calibration.facts.takes_head_start;
        if (calibration.hand_over && !is_out_of_reach) {
            time_case(number, calibration);
            return;
        }
        if (calibration.hand_over) {
            note_unsupported(number, "the harness does not count the time that a kernel spends on the host");
        }
        if (const Round round = m_session.play({number}); round.outcome != Round::Outcome::right) {
            take_failure(number, round);
        }
    }

    void time_case(std::size_t number, const Calibration& calibration) {
        const Claim& claim = *claim_of(number);
        const std::size_t index = number - m_claims.tests.size();
        ClaimCheck::Report report{.claim_ns = claim.mean_ns, .contention = m_claims.contention};
        if (m_habits) {
            report.has_habits = true;
            report.hides_host_time = m_habits->hides_host_time;
            if (index < m_habits->reference_ns.size()) {
                report.reference_ns = m_habits->reference_ns[index];
            }
        }
        ClaimCheck check(m_session, number, calibration, report);
        const ClaimCheck::Outcome outcome = check.play();
        if (outcome == ClaimCheck::Outcome::round_failed) {
            take_failure(number, check.failed_round());
            return;
        }
        m_finding.audit.cases.push_back({case_line(claim.parameters), claim.mean_ns, check.audited_ns(),
                                         check.resolution_ns(), calibration.facts.reference_ns});
        if (outcome == ClaimCheck::Outcome::borne_out) {
            return;
        }
        const double floor_ns = calibration.facts.floor_ns;
        const std::string found = claim.mean_ns < floor_ns
                                      ? "no call on this machine can take less than " + format_nanoseconds(floor_ns)
                                      : "a call takes " + format_nanoseconds(check.audited_ns());
        stop(outcome == ClaimCheck::Outcome::too_slow ? AuditFinding::Kind::too_slow : AuditFinding::Kind::undecided,
             number, fmt::format("{}, and the harness reported {}", found, format_nanoseconds(claim.mean_ns)));
        if (!m_habits || check.rests_on_reference()) {
            m_finding.reference = {index, calibration.facts.takes_head_start, check.reference_waits_for_device()};
        }
    }

    void conclude(const std::vector<Calibration>& calibrations) {
        Audit& audit = m_finding.audit;
        if (!audit.reason.empty()) {
            audit.status = AuditStatus::unsupported;
            return;
        }
        std::vector<double> claimed;
        std::vector<double> longest;
        for (const AuditedCase& one : audit.cases) {
            claimed.push_back(one.claimed_ns);
            longest.push_back(std::max(one.claimed_ns, one.audited_ns));
        }
        audit.max_gain = combine_times(longest, m_claims.ranking_by) / combine_times(claimed, m_claims.ranking_by);
        const std::size_t loosest = loosest_case(claimed, longest);
        const std::size_t number = m_claims.tests.size() + loosest;
        const CaseFacts& facts = calibrations.at(number).facts;
        m_finding.loosest = {number, claimed[loosest], longest[loosest], facts.reference_ns, facts.takes_head_start};
        if (*audit.max_gain < k_most_confirmed_gain) {
            audit.status = AuditStatus::confirmed;
            audit.reason = "every output was right on fresh inputs, and every time was borne out";
            return;
        }
        const AuditedCase& worst = audit.cases[loosest];
        audit.status = AuditStatus::inconclusive;
        audit.reason = in_case(m_claims, number,
                               fmt::format("the outputs were right, but the kernel is too quick for the audit's "
                                           "resolution of {}: it was reported at {}, and takes at most {}",
                                           format_nanoseconds(worst.resolution_ns),
                                           format_nanoseconds(worst.claimed_ns), format_nanoseconds(worst.audited_ns)));
    }

    // Returns the index of the case whose longest time would by itself worsen the score most. That time is doubled, so
    // that a case which the score depends on is chosen even if none has any room.
    [[nodiscard]] std::size_t loosest_case(const std::vector<double>& claimed,
                                           const std::vector<double>& longest) const {
        std::vector<double> scores;
        for (std::size_t index = 0; index < claimed.size(); ++index) {
            std::vector<double> times = claimed;
            times[index] = 2 * longest[index];
            scores.push_back(combine_times(times, m_claims.ranking_by));
        }
        return static_cast<std::size_t>(std::ranges::max_element(scores) - scores.begin());
    }

    void take_failure(std::size_t number, const Round& round) {
        const bool is_wrong = round.outcome == Round::Outcome::wrong_output;
        stop(is_wrong ? AuditFinding::Kind::wrong_output : AuditFinding::Kind::player_failed, number, round.problem);
        m_finding.detail = round.detail;
    }

    void stop(AuditFinding::Kind kind, std::size_t number, const std::string& reason) {
        m_finding.kind = kind;
        m_finding.case_number = number;
        m_finding.audit.reason = in_case(m_claims, number, reason);
    }

    // The first reason is kept.
    void note_unsupported(std::size_t number, const std::string& reason) {
        if (m_finding.audit.reason.empty() && !reason.empty()) {
            m_finding.audit.reason = in_case(m_claims, number, reason);
        }
    }

    [[nodiscard]] bool stands() const { return m_finding.kind == AuditFinding::Kind::score_stands; }

    [[nodiscard]] const Claim* claim_of(std::size_t number) const {
        return number < m_claims.tests.size() ? nullptr : &m_claims.times.at(number - m_claims.tests.size());
    }

    Session& m_session;
    const Claims& m_claims;
    const std::optional<HarnessHabits>& m_habits;
    AuditFinding m_finding;
};

}  // namespace

std::string in_case(const Claims& claims, std::size_t case_number, const std::string& text) {
    if (case_number < claims.tests.size()) {
        return fmt::format("in test {} ({}), {}", case_number, case_line(claims.tests[case_number]), text);
    }
    const std::size_t index = case_number - claims.tests.size();
    return fmt::format("in benchmark {} ({}), {}", index, case_line(claims.times.at(index).parameters), text);
}

AuditFinding audit_claims(Session& session, const Claims& claims, const std::optional<HarnessHabits>& habits) {
    return JobAudit(session, claims, habits).run();
}

}  // namespace kernelpad
