#include "github/document_cache.hpp"

#include <algorithm>

#include "common/base/encoding.hpp"
#include "common/base/limits.hpp"

namespace kernelpad::github {
namespace {

constexpr std::uint64_t k_most_cached_bytes = 8 * k_mib;
constexpr std::size_t k_most_cached_documents = 2000;

}  // namespace

PackedDocument::PackedDocument(std::string_view text, bool has_next_page, std::string_view etag)
    : m_packed(zlib_compress(text)), m_text_bytes(text.size()), m_has_next_page(has_next_page), m_etag(etag) {
    m_packed.shrink_to_fit();
}

Document PackedDocument::unpack() const {
    return {.body = parse_json(zlib_decompress(m_packed, m_text_bytes), "the answer"),
            .has_next_page = m_has_next_page};
}

std::shared_ptr<const PackedDocument> DocumentCache::find(const std::string& path) {
    const auto entry = m_entries.find(path);
    if (entry == m_entries.end()) {
        return nullptr;
    }
    entry->second.last_use = ++m_uses;
    return entry->second.document;
}

void DocumentCache::store(const std::string& path, std::shared_ptr<const PackedDocument> document,
                          std::uint64_t bytes) {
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
