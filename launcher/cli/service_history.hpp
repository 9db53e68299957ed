#pragma once

#include "launcher/cli/history.hpp"
#include "launcher/remote/service_client.hpp"

namespace kernelpad {

// Lists the jobs that the token may see, newest first: its user's, or for an admin everyone's.
Async<std::vector<HistoryEntry>> list_service_jobs(ServiceClient& service, std::string address, HistoryFilter filter);

}  // namespace kernelpad
