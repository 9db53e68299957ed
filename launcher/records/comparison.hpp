#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "launcher/records/measurements.hpp"

namespace kernelpad {

// `same` is all that stays within the threshold or within the noise.
enum class Change { same, slower, faster };

template <>
struct EnumNames<Change> {
    static constexpr std::string_view noun = "change";
    static constexpr std::array names{"same", "slower", "faster"};
};

struct ComparedCase {
    // The spec, after the task and the hardware where the files hold several.
    std::string label;
    double before_ns = 0;
    double after_ns = 0;
    double noise_percent = 0;
    Change change = Change::same;

    [[nodiscard]] double change_percent() const { return (after_ns - before_ns) * 100 / before_ns; }
};

struct Comparison {
    double threshold_percent = 0;
    std::vector<ComparedCase> cases;
    std::vector<std::string> new_cases;
    std::vector<std::string> missing_cases;
    std::vector<std::string> warnings;
    // The new job's verdict, if it did not pass. Only then may `cases` be empty.
    std::optional<Verdict> failure;

    [[nodiscard]] bool passed() const;
    [[nodiscard]] ComparedCase geometric_mean() const;
};

// Matches cases by their spec, in any key order. Throws bad input if the two have nothing to compare.
[[nodiscard]] Comparison compare(const Measurements& base, const Measurements& fresh, double threshold_percent);

}  // namespace kernelpad
