#include "common/job/paired.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace kernelpad {
namespace {

constexpr double k_chance_of_wrong_bound = 0.01;

// Returns the largest k for which the k-th smallest ratio exceeds the true median with no more than that chance. It is
// 0 if there are too few rounds.
std::size_t rank_of_bound(std::size_t rounds) {
    double exactly = std::exp2(-static_cast<double>(rounds));
    std::size_t rank = 0;
    double at_most = exactly;
    while (at_most <= k_chance_of_wrong_bound) {
        ++rank;
        exactly *= static_cast<double>(rounds - rank + 1) / static_cast<double>(rank);
        at_most += exactly;
    }
    return rank;
}

double percent_of_logarithm(double logarithm) {
    return 100 * std::expm1(logarithm);
}

}  // namespace

double median_of(std::vector<double> values) {
    std::ranges::sort(values);
    return (values.at((values.size() - 1) / 2) / 2) + (values.at(values.size() / 2) / 2);
}

PairedChange paired_change(std::span<const double> before, std::span<const double> after) {
    std::vector<double> logarithms;
    logarithms.reserve(after.size());
    for (std::size_t round = 0; round < std::min(before.size(), after.size()); ++round) {
        logarithms.push_back(std::log(after[round]) - std::log(before[round]));
    }
    std::ranges::sort(logarithms);
    PairedChange change{.percent = percent_of_logarithm(median_of(logarithms))};
    if (const std::size_t rank = rank_of_bound(logarithms.size()); rank > 0) {
        change.low_percent = percent_of_logarithm(logarithms[rank - 1]);
        change.high_percent = percent_of_logarithm(logarithms[logarithms.size() - rank]);
    }
    return change;
}

Speedup speedup_from(const PairedChange& change, double baseline_ns) {
    const auto factor = [](double percent) { return 100 / (100 + percent); };
    Speedup speedup{.value = factor(change.percent), .baseline_ns = baseline_ns};
    if (change.low_percent && change.high_percent) {
        speedup.low = factor(*change.high_percent);
        speedup.high = factor(*change.low_percent);
    }
    return speedup;
}

Change judge_change(const PairedChange& change, double threshold_percent) {
    if (change.low_percent && *change.low_percent > threshold_percent) {
        return Change::slower;
    }
    if (!change.high_percent || *change.high_percent > threshold_percent) {
        return Change::undecided;
    }
    return (100 + *change.high_percent) * (100 + threshold_percent) < 100 * 100 ? Change::faster : Change::same;
}

std::vector<PairedCase> pair_cases(const VariantResult& before, const VariantResult& after) {
    std::multimap<std::string, const TimedCase*> unmatched;
    for (const TimedCase& one : before.cases) {
        unmatched.emplace(case_key(one.spec), &one);
    }
    std::vector<PairedCase> pairs;
    for (const TimedCase& one : after.cases) {
        PairedCase& pair = pairs.emplace_back(PairedCase{.spec = one.spec, .after_ns = median_of(one.times_ns)});
        if (const auto [twin, end] = unmatched.equal_range(case_key(one.spec)); twin != end) {
            pair.before_ns = median_of(twin->second->times_ns);
            pair.change = paired_change(twin->second->times_ns, one.times_ns);
            unmatched.erase(twin);
        }
    }
    for (const auto& [parameters, one] : unmatched) {
        pairs.push_back({.spec = one->spec, .before_ns = median_of(one->times_ns)});
    }
    return pairs;
}

Change judge_variant(const VariantResult& before, const VariantResult& after, double threshold_percent) {
    std::optional<Change> worst;
    for (const PairedCase& one : pair_cases(before, after)) {
        if (one.change) {
            worst = std::max(worst.value_or(Change::same), judge_change(*one.change, threshold_percent));
        }
    }
    return worst.value_or(Change::undecided);
}

}  // namespace kernelpad
