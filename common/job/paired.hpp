#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/job/result.hpp"

// What interleaved rounds say of two programs. Each round gives one ratio, so a drift that hits both cancels out.
namespace kernelpad {

// Fewer rounds could all fall on one side by chance, so they give no bounds.
inline constexpr std::size_t k_fewest_deciding_rounds = 7;

[[nodiscard]] double median_of(std::vector<double> values);

// The median ratio, with the bounds of the sign test, each 99% sure. It assumes no shape of the noise, and a wild round
// weighs no more than any other. Times are positive, and there is one at least.
[[nodiscard]] PairedChange paired_change(std::span<const double> before, std::span<const double> after);

// Undecided while the bounds have the threshold between them.
[[nodiscard]] Change judge_change(const PairedChange& change, double threshold_percent);

struct PairedCase {
    std::string spec;
    // The median round of each side that has the case.
    std::optional<double> before_ns;
    std::optional<double> after_ns;
    // If both have it.
    std::optional<PairedChange> change;
};

// Matches cases by their parameters, in any order. Those that only `before` has come last.
[[nodiscard]] std::vector<PairedCase> pair_cases(const VariantResult& before, const VariantResult& after);

// The worst of the cases that both have. Undecided if they have none.
[[nodiscard]] Change judge_variant(const VariantResult& before, const VariantResult& after, double threshold_percent);

}  // namespace kernelpad
