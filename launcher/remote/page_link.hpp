#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/http/client.hpp"
#include "common/job/result.hpp"

namespace kernelpad {

struct PageLink {
    std::string token;
    // This is the URL of job.json, from which the page reads its data.
    std::string data_url;
};

// Returns nothing unless the link leads to a job's page on a service, or to a file under that page.
[[nodiscard]] std::optional<PageLink> parse_page_link(std::string_view link);

// The link is the only credential, so no token is sent. Throws bad input if the page shows no result.
Async<Result> fetch_page_result(http::Client& client, std::string data_url);

}  // namespace kernelpad
