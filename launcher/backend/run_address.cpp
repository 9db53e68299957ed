#include "launcher/backend/run_address.hpp"

#include <boost/url/parse.hpp>
#include <boost/url/url_view.hpp>

#include "common/text.hpp"

namespace kernelpad {
namespace {

// .../OWNER/NAME/actions/runs/ID[/...]
std::optional<RunAddress> hosted_run(const std::string& host, std::string_view path) {
    const std::vector<std::string_view> parts = split(path, '/');
    for (std::size_t i = 3; i + 2 < parts.size(); ++i) {
        const std::optional<RunId> id = parse_number<RunId>(parts[i + 2]);
        if (parts[i] == "actions" && parts[i + 1] == "runs" && id) {
            return RunAddress{
                .id = *id, .host = host, .repo = std::string(parts[i - 2]).append("/").append(parts[i - 1])};
        }
    }
    return std::nullopt;
}

std::optional<RunAddress> local_run(const fs::path& path) {
    const fs::path folder = path.extension() == ".zip" || !path.has_filename() ? path.parent_path() : path;
    const std::optional<RunId> id = parse_number<RunId>(folder.filename().native());
    return id ? std::optional(RunAddress{.id = *id, .local_root = folder.parent_path()}) : std::nullopt;
}

}  // namespace

std::optional<RunAddress> parse_run_address(std::string_view text) {
    if (const std::optional<RunId> id = parse_number<RunId>(text)) {
        return RunAddress{.id = *id};
    }
    const auto url = boost::urls::parse_uri(text);
    if (!url) {
        return std::nullopt;
    }
    switch (url->scheme_id()) {
    case boost::urls::scheme::file:
        return local_run(url->path());
    case boost::urls::scheme::http:
    case boost::urls::scheme::https:
        return hosted_run(to_lower(url->host()), url->path());
    default:
        return std::nullopt;
    }
}

}  // namespace kernelpad
