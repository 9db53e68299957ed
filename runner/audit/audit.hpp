#pragma once

#include <vector>

#include "common/job/config.hpp"
#include "common/job/result.hpp"
#include "runner/audit/harness_habits.hpp"
#include "runner/audit/session.hpp"
#include "runner/audit/timer_check.hpp"

namespace kernelpad {

struct Claim {
    Case parameters;
    double mean_ns = 0;
};

// What a ranked job has reported. A session numbers the tests first and then the claims.
struct Claims {
    std::vector<Case> tests;
    std::vector<Claim> times;
    RankingBy ranking_by = RankingBy::last;
    // The figure of measure_contention() from when the times were taken.
    double contention = 1;
};

struct AuditFinding {
    enum class Kind {
        // `audit` is the job's, and is not `refuted`.
        score_stands,
        // The other kinds have only a reason and the cases so far in `audit`.
        wrong_output,
        player_failed,
        too_slow,
        // The machine's speed changed, or the harness's habits must be known first.
        undecided,
    };

    Kind kind = Kind::score_stands;
    Audit audit;
    // The case that decided, by the session's numbers.
    std::size_t case_number = 0;
    // It follows the reason. The submission may have chosen its words.
    std::string detail;
    // It is set if a time is in doubt and the harness's habits should be found out, or found out again.
    std::optional<ReferenceInAudit> reference;
    // It is set if the score stands and its times were audited.
    std::optional<LoosestCase> loosest;
};

// Puts the case's name before the text.
[[nodiscard]] std::string in_case(const Claims& claims, std::size_t case_number, const std::string& text);

// Calibrates every case, and only then plays the submission on each.
[[nodiscard]] AuditFinding audit_claims(Session& session, const Claims& claims,
                                        const std::optional<HarnessHabits>& habits);

}  // namespace kernelpad
