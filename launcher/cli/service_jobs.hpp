#pragma once

#include "launcher/cli/history.hpp"
#include "launcher/remote/service_client.hpp"

namespace kernelpad {

// The jobs that this user has sent to the service, from any machine, newest first.
Async<std::vector<HistoryEntry>> list_service_jobs(ServiceClient& service, std::string address, std::size_t limit);

// The link is the only credential, so no token is sent. Throws bad input if the page shows no result.
Async<Result> fetch_page_result(http::Client& client, std::string data_url);

}  // namespace kernelpad
