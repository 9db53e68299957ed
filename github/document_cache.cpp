#include "github/document_cache.hpp"

#include <algorithm>

#include "common/base/limits.hpp"

namespace kernelpad::github {
namespace {

// A page of 100 runs is about 1.5 MiB.
constexpr std::uint64_t k_most_cached_bytes = 24 * k_mib;
constexpr std::size_t k_most_cached_documents = 2000;

}  // namespace

std::shared_ptr<const Document> DocumentCache::find(const std::string& path) {
    const auto entry = m_entries.find(path);
    if (entry == m_entries.end()) {
        return nullptr;
    }
    entry->second.last_use = ++m_uses;
    return entry->second.document;
}

void DocumentCache::store(const std::string& path, std::shared_ptr<const Document> document, std::uint64_t bytes) {
    Entry& entry = m_entries[path];
    m_bytes += bytes - entry.bytes;
    entry = {.document = std::move(document), .bytes = bytes, .last_use = ++m_uses};
    while (m_bytes > k_most_cached_bytes || m_entries.size() > k_most_cached_documents) {
        const auto oldest = std::ranges::min_element(m_entries, {}, [](const auto& e) { return e.second.last_use; });
        m_bytes -= oldest->second.bytes;
        m_entries.erase(oldest);
    }
}

}  // namespace kernelpad::github
