#include "launcher/backends/run_address.hpp"

#include <boost/url/parse.hpp>
#include <boost/url/url_view.hpp>

#include "common/http/url.hpp"
#include "common/text/text.hpp"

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
    if (const std::optional<http::Url> url = http::parse_url(text)) {
        return hosted_run(url->host, std::string_view(url->target).substr(0, url->target.find('?')));
    }
    const auto url = boost::urls::parse_uri(text);
    return url && url->scheme_id() == boost::urls::scheme::file ? local_run(url->path()) : std::nullopt;
}

}  // namespace kernelpad
