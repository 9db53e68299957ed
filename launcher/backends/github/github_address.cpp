#include "launcher/backends/github/github_address.hpp"

#include <fmt/core.h>

#include "common/http/url.hpp"
#include "common/text/text.hpp"

namespace kernelpad {
namespace {

// The same id names another run on another server. An API root on loopback is a tunnel, which may lead to any server.
void require_same_server(const std::string& host, const Settings& settings) {
    const std::optional<http::Url> root = http::parse_url(settings.api_url);
    const auto site = [](const std::string& name) {
        return name.starts_with("api.") || name.starts_with("www.") ? name.substr(4) : name;
    };
    if (root && !root->is_loopback() && site(host) != site(root->host)) {
        throw bad_input(fmt::format("the run is on {}, but the API root is {}'s", host, site(root->host)),
                        fmt::format("pass --api-url https://{}/api/v3", host));
    }
}

// A URL picks the repository, but never the server: the token goes only where the settings say.
RunAddress address_in_repository(const http::Url& url, const std::string& repo, RunId id) {
    const auto configure = [url, repo](SettingFlags flags, BackendSetup& setup) {
        if (contains(url.target, "/attempts/")) {
            setup.on_notice("the attempt in the URL plays no part: this is about the run's latest");
        }
        flags.repo = repo;
        setup.settings = load_settings(flags);
        require_same_server(url.host, setup.settings);
    };
    return {k_github_backend, id, configure};
}

}  // namespace

std::optional<RunAddress> parse_github_address(std::string_view text) {
    if (const std::optional<RunId> id = parse_number<RunId>(text)) {
        return RunAddress{k_github_backend, *id, [](const SettingFlags& flags, BackendSetup& setup) {
                              setup.settings = load_settings(flags);
                          }};
    }
    const std::optional<http::Url> url = http::parse_url(text);
    if (!url) {
        return std::nullopt;
    }
    // The path has the form .../OWNER/NAME/actions/runs/ID[/...].
    const std::string path = url->target.substr(0, url->target.find('?'));
    const std::vector<std::string_view> parts = split(path, '/');
    for (std::size_t i = 3; i + 2 < parts.size(); ++i) {
        const std::optional<RunId> id = parse_number<RunId>(parts[i + 2]);
        if (parts[i] == "actions" && parts[i + 1] == "runs" && id) {
            return address_in_repository(*url, fmt::format("{}/{}", parts[i - 2], parts[i - 1]), *id);
        }
    }
    return std::nullopt;
}

}  // namespace kernelpad
