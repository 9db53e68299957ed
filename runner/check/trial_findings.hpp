#pragma once

#include <span>

#include "common/job/config.hpp"
#include "common/job/result_lines.hpp"
#include "common/job/task_check.hpp"

namespace kernelpad {

// Judges a task by the lines of its trials. N is an index into `cases`.
//
//     obstacle: WHY        no case can be tried
//     N.works: True        the checker has accepted the right answer for some seed
//     N.failure: WHY       it has not for another, or the task's code has failed
//     N.skipped: WHY       the case could not be tried, which is no fault of the task
//     N.varies: False      every seed gave the same input
//     N.zeros: accepted    or `refused`, for each trial that applies
//     N.zeros.with_small_seeds: refused
//     N.done: True
[[nodiscard]] TaskCheck judge_trials(const Config& config, std::span<const Case> cases, const ResultLines& lines);

}  // namespace kernelpad
