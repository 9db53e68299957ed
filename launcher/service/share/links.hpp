#pragma once

#include <optional>
#include <string>

#include "common/trace/tracks.hpp"

namespace kernelpad::service {

// Makes the addresses that are handed to people.
struct Links {
    std::string public_url;
    std::string perfetto_ui;

    [[nodiscard]] std::string page(std::string_view token) const;
    // The address has no query string, which the Perfetto UI would refuse.
    [[nodiscard]] std::string file(std::string_view token, std::string_view name) const;
    [[nodiscard]] std::string perfetto(std::string_view trace_url,
                                       const std::optional<tracing::TimeRange>& focus) const;
};

// Returns "<user>_<id>_<file>", which is safe in a path, a URL and a header. An empty user stands for the service's own
// account.
[[nodiscard]] std::string shared_file_name(std::string_view user, std::string_view id, std::string_view file);

}  // namespace kernelpad::service
