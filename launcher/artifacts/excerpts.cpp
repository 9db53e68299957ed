#include "launcher/artifacts/excerpts.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/text/text.hpp"

namespace kernelpad {
namespace {

constexpr std::uint64_t k_most_excerpt_bytes = 32 * k_mib;

}  // namespace

class Excerpts::Source final : public ByteSource {
public:
    Source(const Excerpts& known, Excerpts* keeper, std::unique_ptr<ByteSource> rest)
        : m_known(known), m_keeper(keeper), m_rest(std::move(rest)) {}

    [[nodiscard]] std::uint64_t size() const override { return m_rest->size(); }

    void read(std::uint64_t offset, std::span<char> buffer) override {
        while (!buffer.empty()) {
            const auto [length, kept] = m_known.stretch_at(offset, buffer.size());
            if (kept.empty()) {
                m_rest->read(offset, buffer.first(length));
                if (m_keeper != nullptr) {
                    m_keeper->keep(offset, {buffer.data(), length});
                }
            } else {
                kept.copy(buffer.data(), length);
            }
            offset += length;
            buffer = buffer.subspan(length);
        }
    }

private:
    const Excerpts& m_known;
    Excerpts* m_keeper;
    std::unique_ptr<ByteSource> m_rest;
};

std::unique_ptr<ByteSource> Excerpts::record(std::unique_ptr<ByteSource> source) {
    return std::make_unique<Source>(*this, this, std::move(source));
}

std::unique_ptr<ByteSource> Excerpts::overlay(std::unique_ptr<ByteSource> source) const {
    return std::make_unique<Source>(*this, nullptr, std::move(source));
}

bool Excerpts::agree_with(std::uint64_t offset, std::string_view bytes) const {
    while (!bytes.empty()) {
        const auto [length, kept] = stretch_at(offset, bytes.size());
        if (!bytes.starts_with(kept)) {
            return false;
        }
        offset += length;
        bytes.remove_prefix(length);
    }
    return true;
}

Excerpts::Stretch Excerpts::stretch_at(std::uint64_t offset, std::size_t length) const {
    const auto next = m_excerpts.upper_bound(offset);
    if (next != m_excerpts.begin()) {
        const auto& [start, bytes] = *std::prev(next);
        if (offset - start < bytes.size()) {
            const std::string_view kept = std::string_view(bytes).substr(offset - start, length);
            return {kept.size(), kept};
        }
    }
    return {next == m_excerpts.end() ? length : std::min<std::uint64_t>(length, next->first - offset)};
}

void Excerpts::keep(std::uint64_t offset, std::string_view bytes) {
    m_size += bytes.size();
    if (m_size > k_most_excerpt_bytes) {
        throw failure("the zip's directory is larger than " + format_bytes(k_most_excerpt_bytes));
    }
    // A directory is read a few bytes at a time.
    const auto next = m_excerpts.upper_bound(offset);
    const bool goes_on =
        next != m_excerpts.begin() && std::prev(next)->first + std::prev(next)->second.size() == offset;
    (goes_on ? std::prev(next)->second : m_excerpts[offset]).append(bytes);
}

}  // namespace kernelpad
