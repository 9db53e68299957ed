#pragma once

#include "common/job/config.hpp"
#include "common/job/result.hpp"

namespace kernelpad {

// Nothing if the config does not say which file is the submission.
[[nodiscard]] std::optional<SubmissionLabel> submission_label(const Config& config);

// Has the result say what was measured: the task, the submission, the label, the commit and each case's work. What it
// says already stays.
void label_result(Result& result, const Config& config);

}  // namespace kernelpad
