#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace kernelpad {

struct PageLink {
    std::string token;
    // Of the job.json beside the page.
    std::string data_url;
};

// Nothing unless it leads to a service's page for a job, or to something beside that.
[[nodiscard]] std::optional<PageLink> parse_page_link(std::string_view link);

}  // namespace kernelpad
