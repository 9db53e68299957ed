#pragma once

#include <vector>

#include "launcher/service/share/links.hpp"
#include "launcher/service/store/file_urls.hpp"
#include "launcher/service/store/job_record.hpp"

namespace kernelpad::service {

// Gives a local job's artifacts addresses on the service. Those of any other job stay as they are.
void link_local_artifacts(std::vector<Artifact>& artifacts, const JobRecord& job, const Links& links);

}  // namespace kernelpad::service
