#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "common/job/summary.hpp"
#include "launcher/results/document.hpp"

namespace kernelpad {

// Tables cut kernel names and specs to this width.
inline constexpr std::size_t k_name_width = 80;

[[nodiscard]] Document::Tone tone_of(Verdict verdict);

// Gives "12.35 ± 0.04 µs": both numbers in one unit, rounded to the error's first digit.
[[nodiscard]] std::string format_measurement(double mean_ns, std::optional<double> error_ns);

// Adds the heading and the cases of a stage whose harness was started.
void add_stage(Document& document, const EvalResult& stage, const StageSummary& summary);

// This is add_stage() for a profile stage. It shows where the time went, and how to open the trace.
void add_profile_run(Document& document, const EvalResult& run, const StageSummary& summary);

void add_harness_output(Document& document, const RunResult& run);

}  // namespace kernelpad
