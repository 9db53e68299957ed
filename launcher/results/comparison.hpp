#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/job/paired.hpp"
#include "launcher/results/measurements.hpp"

namespace kernelpad {

struct ComparedCase {
    // The spec, after the task and the hardware where the files hold several.
    std::string label;
    double before_ns = 0;
    double after_ns = 0;
    double noise_percent = 0;
    // It is undecided if it is slower by more than the threshold, but by less than the noise.
    Change change = Change::same;

    [[nodiscard]] double change_percent() const { return (after_ns - before_ns) * 100 / before_ns; }
};

struct Comparison {
    double threshold_percent = 0;
    std::vector<ComparedCase> cases;
    std::vector<std::string> new_cases;
    std::vector<std::string> missing_cases;
    // The base's jobs of which no case was compared, except those that --removed names.
    std::vector<std::string> missing_jobs;
    std::vector<std::string> warnings;
    // The new job's verdict, if it did not pass. Only then may `cases` be empty.
    std::optional<Verdict> failure;

    [[nodiscard]] std::size_t count(Change change) const;
    [[nodiscard]] bool passed() const;
    [[nodiscard]] ComparedCase geometric_mean() const;
};

// Matches cases by their spec, in any key order. Throws bad input if the two have nothing to compare.
// `removed` names the tasks, hardware or jobs that are gone on purpose.
[[nodiscard]] Comparison compare(const Measurements& base, const Measurements& fresh, double threshold_percent,
                                 const std::vector<std::string>& removed = {});

}  // namespace kernelpad
