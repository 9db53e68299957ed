#pragma once

#include "runner/eval/job_host.hpp"
#include "runner/eval/timed_job.hpp"

// Each of these plans one kind of job for the scheduler, and makes its result of what was measured.
namespace kernelpad {

// A sweep or a gate.
[[nodiscard]] Result evaluate_variants(const Config& job, JobHost& host, const MakeJob& make_job);
// A job that runs its own stages as ever, and is then timed beside its baseline.
[[nodiscard]] Result evaluate_beside_baseline(const Config& job, JobHost& host, const MakeJob& make_job);

}  // namespace kernelpad
