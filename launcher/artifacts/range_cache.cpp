#include "launcher/artifacts/range_cache.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/text/text.hpp"

namespace kernelpad {
namespace {

constexpr std::uint64_t k_most_cached_bytes = 32 * k_mib;

}  // namespace

class RangeCache::Source final : public ByteSource {
public:
    Source(const RangeCache& cache, RangeCache* writable, std::unique_ptr<ByteSource> rest)
        : m_cache(cache), m_writable(writable), m_rest(std::move(rest)) {}

    [[nodiscard]] std::uint64_t size() const override { return m_rest->size(); }

    void read(std::uint64_t offset, std::span<char> buffer) override {
        while (!buffer.empty()) {
            const auto [length, cached] = m_cache.piece_at(offset, buffer.size());
            if (cached.empty()) {
                m_rest->read(offset, buffer.first(length));
                if (m_writable != nullptr) {
                    m_writable->keep(offset, {buffer.data(), length});
                }
            } else {
                cached.copy(buffer.data(), length);
            }
            offset += length;
            buffer = buffer.subspan(length);
        }
    }

private:
    const RangeCache& m_cache;
    RangeCache* m_writable;
    std::unique_ptr<ByteSource> m_rest;
};

std::unique_ptr<ByteSource> RangeCache::read_and_keep(std::unique_ptr<ByteSource> source) {
    return std::make_unique<Source>(*this, this, std::move(source));
}

std::unique_ptr<ByteSource> RangeCache::read_through(std::unique_ptr<ByteSource> source) const {
    return std::make_unique<Source>(*this, nullptr, std::move(source));
}

RangeCache::Piece RangeCache::piece_at(std::uint64_t offset, std::size_t longest) const {
    const auto next = m_ranges.upper_bound(offset);
    if (next != m_ranges.begin()) {
        const auto& [start, bytes] = *std::prev(next);
        if (offset - start < bytes.size()) {
            const std::string_view cached = std::string_view(bytes).substr(offset - start, longest);
            return {cached.size(), cached};
        }
    }
    return {next == m_ranges.end() ? longest : std::min<std::uint64_t>(longest, next->first - offset)};
}

void RangeCache::keep(std::uint64_t offset, std::string_view bytes) {
    m_size += bytes.size();
    if (m_size > k_most_cached_bytes) {
        throw failure("the zip's directory is larger than " + format_bytes(k_most_cached_bytes));
    }
    // A directory is read a few bytes at a time, so adjacent ranges are joined.
    const auto next = m_ranges.upper_bound(offset);
    const bool goes_on = next != m_ranges.begin() && std::prev(next)->first + std::prev(next)->second.size() == offset;
    (goes_on ? std::prev(next)->second : m_ranges[offset]).append(bytes);
}

}  // namespace kernelpad
