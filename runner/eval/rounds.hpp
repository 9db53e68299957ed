#pragma once

#include <span>
#include <string>

#include "runner/eval/timed_job.hpp"

namespace kernelpad {

// Times the jobs that have passed in interleaved rounds, each once in every round, and the baseline with them. Every
// round of a job is a fresh process, so nothing of one job is running while another is timed. The rounds end early once
// no job but the baseline is left. Returns a warning if the time limit ended them, or else "".
[[nodiscard]] std::string run_rounds(std::span<TimedJob* const> jobs, TimedJob* baseline, const Rounds& rounds,
                                     std::chrono::milliseconds time_for_case);

}  // namespace kernelpad
