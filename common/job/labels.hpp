#pragma once

#include "common/job/config.hpp"
#include "common/job/result.hpp"

namespace kernelpad {

// Gives nothing if the config does not say which file is the submission.
[[nodiscard]] std::optional<SubmissionLabel> submission_label(const Config& config);

// Adds to the result what was measured: the task, the submission, the label, the commit, the machine's name and each
// case's work. Whatever the runner has filled in already stays.
void label_result(Result& result, const Config& config);

// Frees the large parts of a config once its job has been sent. What label_result() and refuse_if_unheeded() read
// stays, except for the files' text: take submission_label() and task_digest() first.
void forget_inputs(Config& config);

}  // namespace kernelpad
