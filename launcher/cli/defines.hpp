#pragma once

#include <string>
#include <vector>

#include "launcher/task/prepared_job.hpp"

namespace kernelpad {

// Gives the defines of `config` that did not come from the task. `config` is the job's own, or one of its variants'.
[[nodiscard]] std::vector<Define> given_defines(const PreparedJob& job, const Config& config);

// Gives a warning for each -D name that no file of the job mentions, since it is most likely a typo.
[[nodiscard]] std::vector<std::string> warnings_of_unused_defines(const PreparedJob& job);

}  // namespace kernelpad
