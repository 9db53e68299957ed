#pragma once

#include "common/job/config.hpp"

namespace kernelpad {

// Reads the job's config from payload.json in the working folder, which is deleted, or else from the inputs in the
// event file at GITHUB_EVENT_PATH. Throws if there is none or it is unusable, and no message quotes the payload. It
// takes KERNELPAD_KEY out of the environment, so call it before any thread starts.
[[nodiscard]] Config read_job_input();

}  // namespace kernelpad
