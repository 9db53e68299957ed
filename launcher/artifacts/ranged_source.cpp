#include "launcher/artifacts/ranged_source.hpp"

#include <algorithm>

#include "common/base/declined.hpp"

namespace kernelpad {
namespace {

// Covers the reader's search for the end of the directory, 64 KiB and a little, in one request.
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
        const bool goes_straight_on = !m_block.empty() && offset == m_start + m_block.size();
        m_ahead = goes_straight_on ? std::min(2 * m_ahead, m_most_ahead) : k_first_block_bytes;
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

bool may_whole_download_help(const Error& error) {
    return error.kind() != ErrorKind::interrupted && dynamic_cast<const Declined*>(&error) == nullptr;
}

}  // namespace kernelpad
