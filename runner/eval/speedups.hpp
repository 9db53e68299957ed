#pragma once

#include <optional>
#include <string>

#include "runner/eval/timed_job.hpp"

namespace kernelpad {

// Says why a job that passed its own stages has no speed-up over the baseline, or returns "" if it has one.
[[nodiscard]] std::string why_no_speedup(const TimedJob& job, const TimedJob& baseline);

// Returns nothing if the job did not pass, or if why_no_speedup() gives a reason.
[[nodiscard]] std::optional<Speedup> speedup_of(const TimedJob& job, const TimedJob* baseline);

// Gives each case of a timed stage its speed-up. The job must have one.
void add_case_speedups(EvalResult& run, const TimedJob& job, const TimedJob& baseline);

}  // namespace kernelpad
