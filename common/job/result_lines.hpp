#pragma once

#include <cmath>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/job/cases.hpp"
#include "common/job/speedup.hpp"
#include "common/job/stage_kinds.hpp"
#include "common/json/json.hpp"

namespace kernelpad {

// What a harness reported: strings by key. A repeated key keeps its first position and its last value.
class ResultLines {
public:
    void set(std::string_view key, std::string_view value);
    [[nodiscard]] std::optional<std::string_view> find(std::string_view key) const;
    // Reads the value as Python's float() does, so it may be infinite or NaN.
    [[nodiscard]] std::optional<double> number(std::string_view key) const;
    [[nodiscard]] const json::object& members() const { return m_members; }

private:
    json::object m_members;
};

inline constexpr std::size_t k_max_cases = 10'000;

// What a harness reported of one case. Times are in nanoseconds.
struct CaseResult {
    // The harness's number for the case, which need not be the task's. See match_cases().
    std::size_t index = 0;
    std::string spec;
    // This is pass, fail or "". A benchmark that passes often gives no status, and neither does an unfinished case.
    std::string status;
    // The error or else the message, with its line breaks restored.
    std::string message;
    std::optional<double> runs, mean, median, std_dev, std_error, best, worst;
    // A harness does not report these, so only EvalResult::cases() fills them in.
    CaseWork work;
    std::optional<Speedup> speedup;

    [[nodiscard]] bool has_usable_mean() const { return mean && std::isfinite(*mean) && *mean > 0; }
    // A case that the harness did not finish has neither passed nor failed.
    [[nodiscard]] bool has_passed() const { return status.empty() ? has_usable_mean() : status == "pass"; }
    [[nodiscard]] bool has_failed() const { return !status.empty() && status != "pass"; }
    [[nodiscard]] bool is_timed() const { return has_passed() && has_usable_mean(); }
    // Turns one of the amounts in `work` into a rate.
    [[nodiscard]] std::optional<double> per_second(std::optional<double> amount) const {
        return amount && has_usable_mean() ? std::optional(*amount * 1e9 / *mean) : std::nullopt;
    }
};

// Gathers the cases that have a spec, a status or a mean, in the order of their indices.
[[nodiscard]] std::vector<CaseResult> case_results(const ResultLines& lines, StageKind kind);

// Finds each reported case's position in `given`, the cases that the harness was given. A harness may leave cases out
// and number the others from 0, so the spec decides. The index counts only for a spec that is missing or is none of
// the given ones, and only if the harness reported as many cases as it was given.
[[nodiscard]] std::vector<std::optional<std::size_t>> match_cases(std::span<const CaseResult> reported,
                                                                  std::span<const Case> given);

}  // namespace kernelpad
