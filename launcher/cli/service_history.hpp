#pragma once

#include "launcher/cli/history.hpp"
#include "launcher/remote/service_client.hpp"

namespace kernelpad {

// Lists the jobs that this user has sent to the service, from any machine, newest first.
Async<std::vector<HistoryEntry>> list_service_jobs(ServiceClient& service, std::string address, std::size_t limit);

}  // namespace kernelpad
