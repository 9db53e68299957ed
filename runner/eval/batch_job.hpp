#pragma once

#include "runner/eval/job_host.hpp"
#include "runner/eval/timed_job.hpp"

namespace kernelpad {

// Plans a batch for the scheduler, and logs each candidate's result as soon as it is known.
[[nodiscard]] Result evaluate_batch(const Config& batch, JobHost& host, const MakeJob& make_job);

}  // namespace kernelpad
