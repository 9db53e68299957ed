#pragma once

#include <memory>
#include <string>
#include <vector>

#include "github/client.hpp"

namespace kernelpad::github {

inline constexpr std::size_t k_page_size = 100;
inline constexpr int k_most_pages = 1000;

// Counted from 1. Pages are asked for by number, so that the token follows no URL that an answer supplied.
Async<std::shared_ptr<const Document>> get_page(Client& client, const std::string& path, int page, Purpose purpose);

// The objects under `key` on every page, each id once: a list that grows while it is read repeats some.
Async<json::array> get_all_pages(Client& client, std::string path, std::string key, Purpose purpose);

}  // namespace kernelpad::github
