#pragma once

#include <memory>
#include <string>
#include <vector>

#include "github/client.hpp"

namespace kernelpad::github {

inline constexpr std::size_t k_page_size = 100;
inline constexpr int k_most_pages = 1000;

// Pages are counted from 1. They are requested by number, so that the token never follows a URL that an answer
// supplied.
Async<std::shared_ptr<const Document>> get_page(Client& client, const std::string& path, int page, Purpose purpose);

// Returns the objects under `key` from every page. A list that grows while it is read repeats some, which are dropped.
Async<json::array> get_all_pages(Client& client, std::string path, std::string key, Purpose purpose);

}  // namespace kernelpad::github
