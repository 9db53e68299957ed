#include "launcher/index/ranged_source.hpp"

#include <algorithm>

#include "common/error.hpp"

namespace kernelpad {
namespace {

// Covers the reader's search for the end of the directory, 64 KiB and a little, in one request.
constexpr std::uint64_t k_first_block_bytes = 96 * k_kib;
constexpr std::uint64_t k_largest_block_bytes = 8 * k_mib;

class RangedSource final : public ByteSource {
public:
    RangedSource(Executor executor, StoredBytes& stored, std::uint64_t size)
        : m_executor(std::move(executor)), m_stored(stored), m_size(size) {}

    [[nodiscard]] std::uint64_t size() const override { return m_size; }

    void read(std::uint64_t offset, std::span<char> buffer) override {
        while (!buffer.empty()) {
            if (offset < m_start || offset >= m_start + m_block.size()) {
                fetch(offset);
            }
            const std::size_t copied = m_block.copy(buffer.data(), buffer.size(), offset - m_start);
            buffer = buffer.subspan(copied);
            offset += copied;
        }
    }

private:
    void fetch(std::uint64_t offset) {
        const bool goes_straight_on = !m_block.empty() && offset == m_start + m_block.size();
        m_ahead = goes_straight_on ? std::min(2 * m_ahead, k_largest_block_bytes) : k_first_block_bytes;
        const std::uint64_t length = std::min(m_ahead, m_size - offset);
        m_start = offset;
        m_block.clear();
        m_block.reserve(length);

        bool served = false;
        const ByteSink append = [this](std::string_view bytes) { m_block.append(bytes); };
        block_on(m_executor, store_result(m_stored.read_range(offset, length, append), served));
        if (!served || m_block.size() != length) {
            throw failure("the storage serves no ranges");
        }
    }

    Executor m_executor;
    StoredBytes& m_stored;
    std::uint64_t m_size;
    std::uint64_t m_start = 0;
    std::uint64_t m_ahead = k_first_block_bytes;
    std::string m_block;
};

}  // namespace

std::unique_ptr<ByteSource> ranged_source(Executor executor, StoredBytes& stored, std::uint64_t size) {
    return std::make_unique<RangedSource>(std::move(executor), stored, size);
}

}  // namespace kernelpad
