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

// As it is kept. A page of runs is mostly the same few URLs, and takes many times as much once it is parsed.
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

// The latest answer for each path, so that asking again can be answered with 304, which is free.
// Those unused for longest go first.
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
