#pragma once

#include <array>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "common/job/result.hpp"
#include "launcher/results/document.hpp"

namespace kernelpad {

inline constexpr std::array k_speedup_thresholds{1.0, 1.5, 2.0};

// Counts what became of a batch's candidates.
struct BatchTally {
    std::size_t candidates = 0;
    std::size_t right = 0;
    // These count the right candidates whose speed-up is above each threshold. A tie with the baseline is above none.
    std::array<std::size_t, k_speedup_thresholds.size()> faster{};
    std::size_t right_without_speedup = 0;
    // These had too few rounds for bounds, so they count as faster by their value alone.
    std::size_t faster_without_bounds = 0;
    std::map<Verdict, std::size_t> verdicts;
};

// Leaves out the candidates that are not done.
[[nodiscard]] BatchTally tally_of(std::span<const std::optional<CandidateResult>> results);

[[nodiscard]] Document batch_report(const BatchTally& tally, const std::string& file);
[[nodiscard]] json::object to_json(const BatchTally& tally);

// Returns "[#####...............] 25 of 100".
[[nodiscard]] std::string progress_bar(std::size_t done, std::size_t total);

// Returns "1 candidate" or "7 candidates".
[[nodiscard]] std::string count_of_candidates(std::size_t count);

}  // namespace kernelpad
