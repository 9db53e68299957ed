#include "launcher/artifacts/ranged_source.hpp"

#include <algorithm>

#include "common/base/error.hpp"

namespace kernelpad {
namespace {

// libzip searches the last 64 KiB and a little more for the end of the directory. One request of this size covers that.
constexpr std::uint64_t k_first_block_bytes = 96 * k_kib;

class RangedSource final : public ByteSource {
public:
    RangedSource(Worker& worker, StoredBytes& stored, std::uint64_t size, std::uint64_t most_ahead)
        : m_worker(worker), m_stored(stored), m_size(size), m_most_ahead(most_ahead) {}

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
        const bool is_sequential = !m_block.empty() && offset == m_start + m_block.size();
        m_ahead = is_sequential ? std::min(2 * m_ahead, m_most_ahead) : k_first_block_bytes;
        const std::uint64_t length = std::min(m_ahead, m_size - offset);
        m_start = offset;
        m_block.clear();
        m_block.reserve(length);

        bool served = false;
        const ByteSink append = [this](std::string_view bytes) { m_block.append(bytes); };
        m_worker.await(store_result(m_stored.read_range(offset, length, append), served));
        if (!served || m_block.size() != length) {
            throw failure("the storage serves no ranges");
        }
    }

    Worker& m_worker;
    StoredBytes& m_stored;
    std::uint64_t m_size;
    std::uint64_t m_most_ahead;
    std::uint64_t m_start = 0;
    std::uint64_t m_ahead = k_first_block_bytes;
    std::string m_block;
};

}  // namespace

std::unique_ptr<ByteSource> ranged_source(Worker& worker, StoredBytes& stored, std::uint64_t size,
                                          std::uint64_t most_ahead) {
    return std::make_unique<RangedSource>(worker, stored, size, most_ahead);
}

}  // namespace kernelpad
