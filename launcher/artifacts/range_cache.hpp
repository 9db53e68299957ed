#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "common/zip/archive.hpp"

namespace kernelpad {

// Keeps some byte ranges of a remote file. With the ranges that it took to open a zip, the zip can be opened again
// without a request. The cache must outlive the sources that it makes.
class RangeCache {
public:
    // The returned source reads from `source` only what is not cached, and adds that to the cache.
    [[nodiscard]] std::unique_ptr<ByteSource> read_and_keep(std::unique_ptr<ByteSource> source);
    // The returned source adds nothing to the cache, so several threads may each use one at the same time.
    [[nodiscard]] std::unique_ptr<ByteSource> read_through(std::unique_ptr<ByteSource> source) const;

    [[nodiscard]] std::uint64_t size() const { return m_size; }

private:
    class Source;

    // The bytes from an offset up to the next edge of a cached range. `cached` is empty between ranges.
    struct Piece {
        std::size_t length = 0;
        std::string_view cached;
    };
    [[nodiscard]] Piece piece_at(std::uint64_t offset, std::size_t longest) const;
    void keep(std::uint64_t offset, std::string_view bytes);

    // The key is a range's offset. The ranges do not overlap.
    std::map<std::uint64_t, std::string> m_ranges;
    std::uint64_t m_size = 0;
};

}  // namespace kernelpad
