#include "launcher/remote/page_link.hpp"

#include <fmt/core.h>

#include "common/http/url.hpp"
#include "common/job/config.hpp"
#include "common/json/fields.hpp"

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

Async<Result> fetch_page_result(http::Client& client, std::string data_url) {
    http::Request request{.url = std::move(data_url)};
    const http::Response response = co_await client.send(std::move(request));
    if (response.status == 404) {
        throw bad_input("the link leads to no job's page", "the job may have been deleted, or its link has expired");
    }
    if (!response.is_success()) {
        throw failure(fmt::format("the job's page answered {}", response.status));
    }
    const json::value document = parse_json(response.body, "the job's page");
    const Fields job(document, "job");
    if (job.text("mode") == name_of(Mode::private_)) {
        throw bad_input("the job is private, so its page shows no result");
    }
    if (job.raw("result") == nullptr) {
        throw failure(fmt::format("the job has no result yet: it is {}", job.text("state")),
                      "try again when it has ended");
    }
    co_return result_from_json(*job.raw("result"), "the job's page");
}

}  // namespace kernelpad
