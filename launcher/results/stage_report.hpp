#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "common/job/result.hpp"
#include "launcher/results/document.hpp"

namespace kernelpad {

// For kernel names and case specs in tables.
inline constexpr std::size_t k_name_width = 80;

[[nodiscard]] Document::Tone tone_of(Verdict verdict);

// "12.35 ± 0.04 µs": both in one unit, to the error's first digit.
[[nodiscard]] std::string format_measurement(double mean_ns, std::optional<double> error_ns);

// A test, benchmark or leaderboard stage whose harness was started.
void add_stage(Document& document, const EvalResult& stage);

// Where the time went in a profile run whose harness was started, and how to open its trace.
void add_profile_run(Document& document, const EvalResult& run);

enum class WithReason { no, yes };

// What the harness printed, and how it ended unless that was well.
void add_harness_output(Document& document, const EvalResult& stage, WithReason with_reason);

}  // namespace kernelpad
