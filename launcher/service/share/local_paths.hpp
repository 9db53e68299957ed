#pragma once

#include <string>
#include <vector>

#include "launcher/service/share/links.hpp"
#include "launcher/service/store/job_record.hpp"

// A local run is known by file: URLs. They are of no use to the service's clients, and show the layout of its disk.
namespace kernelpad::service {

// Gives a local job's artifacts addresses on the service. Those of any other job stay as they are.
void link_local_artifacts(std::vector<Artifact>& artifacts, const JobRecord& job, const Links& links);

// Takes a message of the driver, which names a run by its id and its URL.
[[nodiscard]] std::string without_file_urls(std::string_view message);
void remove_file_urls(Result& result);

}  // namespace kernelpad::service
