#pragma once

#include <functional>

#include "launcher/batch/batch_file.hpp"
#include "launcher/launch/job_driver.hpp"

namespace kernelpad {

// Takes one job to its result, as run_job() does.
using RunJob = std::function<Async<Result>(const PreparedJob&, JobObserver&)>;

struct BatchWork {
    std::span<const Candidate> candidates;
    // The candidates' paths start here.
    fs::path folder;
    const BatchRequest& request;
    BatchFile& file;
    // This many runs go at once.
    std::size_t runs = 1;
    // A run begins no candidate after this long. Those that it leaves go into the next.
    std::chrono::seconds time_limit{};
    OnWarnings warn;
};

// Evaluates the candidates that the file lacks, and adds their lines to it. The candidates of a run that dies are sent
// again once, and then get the verdict `error`. The observer is told of the batch as a whole. `run_job` must heed
// `stop`, which is also requested when the batch cannot go on. An Error is thrown only once every run has ended.
Async<> run_batch(const BatchWork& work, const RunJob& run_job, JobObserver& observer, StopSignal& stop);

}  // namespace kernelpad
