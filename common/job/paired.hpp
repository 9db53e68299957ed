#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/job/result.hpp"

// Compares two variants that were timed in the same rounds. Each round gives one ratio of their times, so a drift in
// the machine's speed that hits both cancels out.
namespace kernelpad {

// Fewer rounds could all fall on one side by chance, so they give no bounds.
inline constexpr std::size_t k_fewest_deciding_rounds = 7;

[[nodiscard]] double median_of(std::vector<double> values);

// Returns the median ratio, with the bounds of the sign test, each 99% sure. That test assumes no shape of the noise,
// and an outlier weighs no more than any other round. Each side must have at least one time, and all must be positive.
[[nodiscard]] PairedChange paired_change(std::span<const double> before, std::span<const double> after);

// Turns the change from a baseline to a submission into how many times quicker the submission is.
[[nodiscard]] Speedup speedup_from(const PairedChange& change, double baseline_ns);

// The answer is `undecided` while the threshold lies between the bounds.
[[nodiscard]] Change judge_change(const PairedChange& change, double threshold_percent);

struct PairedCase {
    std::string spec;
    // The median round of each side that has the case.
    std::optional<double> before_ns;
    std::optional<double> after_ns;
    // There is a change only if both sides have the case.
    std::optional<PairedChange> change;
};

// Matches cases by their parameters, in any order. Those that only `before` has come last.
[[nodiscard]] std::vector<PairedCase> pair_cases(const VariantResult& before, const VariantResult& after);

// Returns the worst change among the cases that both sides have, or `undecided` if they share none.
[[nodiscard]] Change judge_variant(const VariantResult& before, const VariantResult& after, double threshold_percent);

}  // namespace kernelpad
