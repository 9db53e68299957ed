#pragma once

#include <string>

#include "launcher/service/store/job_record.hpp"

namespace kernelpad::service {

// Gives what anyone with the job's link may read of its result, as JSON of a bounded size.
[[nodiscard]] std::string page_result(Result result, const JobRecord& job);

// Adds the derived keys, `summary` and `cases`, to a result that an earlier release stored as JSON. It takes the
// page's copy too, which is null for a private job.
[[nodiscard]] std::string with_summary(std::string_view stored);

}  // namespace kernelpad::service
