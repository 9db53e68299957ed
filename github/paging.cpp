#include "github/paging.hpp"

#include <set>

#include <fmt/format.h>

#include "common/json/fields.hpp"

namespace kernelpad::github {

Async<std::shared_ptr<const Document>> get_page(Client& client, const std::string& path, int page, Purpose purpose) {
    return client.get(fmt::format("{}?per_page={}&page={}", path, k_page_size, page), std::move(purpose));
}

Async<json::array> get_all_pages(Client& client, std::string path, std::string key, Purpose purpose) {
    json::array items;
    std::set<std::uint64_t> ids;
    for (int page = 1; page <= k_most_pages; ++page) {
        const std::shared_ptr<const Document> document = co_await get_page(client, path, page, purpose);
        for (const Fields& item : Fields(document->body, "GitHub's list").objects(key)) {
            if (ids.insert(item.get<std::uint64_t>("id")).second) {
                items.emplace_back(item.members());
            }
        }
        if (!document->has_next_page) {
            co_return items;
        }
    }
    throw failure(fmt::format("cannot {}: there are more than {} pages", purpose.action, k_most_pages));
}

}  // namespace kernelpad::github
