#pragma once

#include <optional>
#include <string>

#include "common/trace/tracks.hpp"

namespace kernelpad::service {

// The addresses that people get.
struct Links {
    std::string public_url;
    std::string perfetto_ui;

    [[nodiscard]] std::string page(std::string_view token) const;
    // It has no query string, which the Perfetto UI would refuse.
    [[nodiscard]] std::string file(std::string_view token, std::string_view name) const;
    [[nodiscard]] std::string perfetto(std::string_view trace_url,
                                       const std::optional<tracing::TimeRange>& focus) const;
};

// "<user>_<id>_<file>", harmless as a path, in a URL and in a header. With no user it is the one we run as.
[[nodiscard]] std::string shared_file_name(std::string_view user, std::string_view id, std::string_view file);

}  // namespace kernelpad::service
