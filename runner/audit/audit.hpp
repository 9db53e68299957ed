#pragma once

#include <vector>

#include "common/job/result.hpp"
#include "runner/audit/court.hpp"

namespace kernelpad {

struct Claim {
    // Among the ranked stage's cases.
    std::size_t index = 0;
    Case parameters;
    double mean_ns = 0;
    // How long the harness gave the kernel to settle, at most.
    double stage_seconds = 0;
};

struct AuditFinding {
    Audit audit;
    // Of a refuted job: its verdict, and the case that decided it.
    Verdict verdict = Verdict::passed;
    std::size_t index = 0;
    // Follows the reason. The submission may have chosen its words.
    std::string detail;
};

// Takes the claims in their order until its time is spent. `crowding` is the court's from when they were made.
[[nodiscard]] AuditFinding audit_claims(Court& court, const std::vector<Claim>& claims, double crowding);

}  // namespace kernelpad
