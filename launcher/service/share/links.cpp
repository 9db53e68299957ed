#include "launcher/service/share/links.hpp"

#include <fmt/core.h>

#include "common/base/encoding.hpp"
#include "common/base/user_name.hpp"
#include "common/trace/trace_id.hpp"

namespace kernelpad::service {

std::string Links::page(std::string_view token) const {
    return fmt::format("{}/s/{}/", public_url, token);
}

std::string Links::file(std::string_view token, std::string_view name) const {
    return page(token).append(name);
}

std::string Links::perfetto(std::string_view trace_url, const std::optional<tracing::TimeRange>& focus) const {
    std::string url =
        fmt::format("{}{}#!/?url={}", perfetto_ui, perfetto_ui.ends_with('/') ? "" : "/", percent_encode(trace_url));
    if (focus && focus->start_ns >= 0 && focus->end_ns >= focus->start_ns && focus->end_ns < INT64_MAX / 2) {
        const std::int64_t margin = ((focus->end_ns - focus->start_ns) / 20) + 1;
        url += fmt::format("&visStart={}&visEnd={}", std::max<std::int64_t>(focus->start_ns - margin, 0),
                           focus->end_ns + margin);
    }
    return url;
}

std::string shared_file_name(std::string_view user, std::string_view id, std::string_view file) {
    // Together the parts stay below the 255 bytes of a file name. A long file name keeps its end, which has the
    // extension.
    constexpr std::size_t longest_user = 48;
    constexpr std::size_t longest_file = 64;
    static const std::string own_name = current_user_name();
    file.remove_prefix(file.size() - std::min(file.size(), longest_file));
    return fmt::format("{}_{}_{}", tracing::plain_name(user.empty() ? own_name : user.substr(0, longest_user)),
                       tracing::plain_name(id), tracing::plain_name(file));
}

}  // namespace kernelpad::service
