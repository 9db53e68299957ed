#pragma once

#include <optional>

#include "launcher/cli/history.hpp"
#include "launcher/task/prepared_job.hpp"

// These connect a job with the history: a file on the command line may be an entry such as @7.
namespace kernelpad {

// Works like prepare_job(). An entry in place of the submission brings its text, its -D values and its commit.
[[nodiscard]] PreparedJob prepare_with_history(JobRequest request, const std::vector<Gpu>& gpus,
                                               const OnWarnings& warn);

// Gives the submission that the result describes, which for a sweep is its winner. A batch has none.
[[nodiscard]] std::optional<KeptSubmission> submission_to_keep(const PreparedJob& job, const Result& result);

}  // namespace kernelpad
