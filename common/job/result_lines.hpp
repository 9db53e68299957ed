#pragma once

#include <cmath>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/job/cases.hpp"
#include "common/job/stage_kinds.hpp"
#include "common/json/json.hpp"

namespace kernelpad {

// What a harness reported: strings by key. A repeated key keeps its first position and its last value.
class ResultLines {
public:
    void set(std::string_view key, std::string_view value);
    [[nodiscard]] std::optional<std::string_view> find(std::string_view key) const;
    // As Python's float() reads it, so it may be infinite or NaN.
    [[nodiscard]] std::optional<double> number(std::string_view key) const;
    [[nodiscard]] const json::object& members() const { return m_members; }

private:
    json::object m_members;
};

inline constexpr std::size_t k_max_cases = 10'000;

// The lines of one case, gathered. Times are in nanoseconds.
struct CaseResult {
    std::size_t index = 0;
    std::string spec;
    // pass, fail or "": benchmarks that pass often give none, and neither does a case that was cut short.
    std::string status;
    // The error or else the message, with its line breaks restored.
    std::string message;
    std::optional<double> runs, mean, median, std_dev, std_error, best, worst;
    // Only EvalResult::cases() knows it.
    CaseWork work;

    [[nodiscard]] bool has_usable_mean() const { return mean && std::isfinite(*mean) && *mean > 0; }
    // Of one of the amounts in `work`.
    [[nodiscard]] std::optional<double> per_second(std::optional<double> amount) const {
        return amount && has_usable_mean() ? std::optional(*amount * 1e9 / *mean) : std::nullopt;
    }
};

// The cases of such a stage that have a spec, a status or a mean.
[[nodiscard]] std::vector<CaseResult> case_results(const ResultLines& lines, StageKind kind);

}  // namespace kernelpad
