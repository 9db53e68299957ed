#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "common/json/json.hpp"

namespace kernelpad::github {

// The answer to a GET.
struct Document {
    json::value body;
    bool has_next_page = false;
};

// A document as the cache keeps it, compressed. A page of runs mostly repeats a few URLs, and is far larger when
// parsed.
class PackedDocument {
public:
    PackedDocument(std::string_view text, bool has_next_page, std::string_view etag);

    [[nodiscard]] Document unpack() const;
    [[nodiscard]] const std::string& etag() const { return m_etag; }
    [[nodiscard]] std::uint64_t bytes() const { return m_packed.size(); }

private:
    std::string m_packed;
    std::uint64_t m_text_bytes;
    bool m_has_next_page;
    std::string m_etag;
};

// Keeps the latest answer for each path, so that GitHub can answer the next request with a 304, which is free. The
// least recently used answer is dropped first.
class DocumentCache {
public:
    [[nodiscard]] std::shared_ptr<const PackedDocument> find(const std::string& path);
    void store(const std::string& path, std::shared_ptr<const PackedDocument> document, std::uint64_t bytes);

private:
    struct Entry {
        std::shared_ptr<const PackedDocument> document;
        std::uint64_t bytes = 0;
        std::uint64_t last_use = 0;
    };

    std::map<std::string, Entry> m_entries;
    std::uint64_t m_bytes = 0;
    std::uint64_t m_uses = 0;
};

}  // namespace kernelpad::github
