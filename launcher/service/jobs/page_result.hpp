#pragma once

#include <string>

#include "launcher/service/store/job_record.hpp"

namespace kernelpad::service {

// Gives what anyone with the job's link may read of its result, as JSON of a bounded size.
[[nodiscard]] std::string page_result(Result result, const JobRecord& job);

}  // namespace kernelpad::service
