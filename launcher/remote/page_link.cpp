#include "launcher/remote/page_link.hpp"

#include "common/http/url.hpp"

namespace kernelpad {

std::optional<PageLink> parse_page_link(std::string_view link) {
    constexpr std::string_view pages = "/s/";
    const std::optional<http::Url> url = http::parse_url(link);
    std::string path = url ? url->target.substr(0, url->target.find('?')) : "";
    const std::size_t page = path.rfind(pages);
    if (page == std::string::npos) {
        return std::nullopt;
    }
    path = path.substr(0, path.find('/', page + pages.size()));
    return PageLink{.token = path.substr(page + pages.size()), .data_url = url->origin() + path + "/job.json"};
}

}  // namespace kernelpad
