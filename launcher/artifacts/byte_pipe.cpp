#include "launcher/artifacts/byte_pipe.hpp"

#include <chrono>
#include <utility>

#include "common/base/error.hpp"

namespace kernelpad {
namespace {

constexpr std::size_t k_pipe_block_bytes = 512 * k_kib;
constexpr std::size_t k_pipe_blocks = 8;

// The plain wait() needs a newer libstdc++ than RHEL 9 has.
void wait_for_change(std::condition_variable& changed, std::unique_lock<std::mutex>& lock, const auto& is_ready) {
    changed.wait_until(lock, std::chrono::steady_clock::time_point::max(), is_ready);
}

}  // namespace

class BytePipe::Reader final : public ByteSource {
public:
    Reader(BytePipe& pipe, std::uint64_t size) : m_pipe(pipe), m_size(size) {}

    [[nodiscard]] std::uint64_t size() const override { return m_size; }

    void read(std::uint64_t offset, std::span<char> buffer) override {
        if (offset < m_start) {
            throw failure("the zip's files are not stored in the order of its directory");
        }
        while (!buffer.empty()) {
            while (offset >= m_start + m_block.size()) {
                m_start += m_block.size();
                if (!m_pipe.exchange(m_block)) {
                    throw failure("the download ended early");
                }
            }
            const std::size_t copied = m_block.copy(buffer.data(), buffer.size(), offset - m_start);
            buffer = buffer.subspan(copied);
            offset += copied;
        }
    }

private:
    BytePipe& m_pipe;
    std::uint64_t m_size;
    std::uint64_t m_start = 0;
    std::string m_block;
};

void BytePipe::write(std::string_view bytes) {
    m_filling.append(bytes);
    if (m_filling.size() >= k_pipe_block_bytes) {
        pass_on();
    }
}

void BytePipe::close() {
    const std::scoped_lock lock(m_mutex);
    m_full.push_back(std::move(m_filling));
    m_is_closed = true;
    m_changed.notify_all();
}

std::unique_ptr<ByteSource> BytePipe::reader(std::uint64_t size) {
    return std::make_unique<Reader>(*this, size);
}

void BytePipe::end_reading(Reading how) {
    const std::scoped_lock lock(m_mutex);
    m_reading = how;
    m_changed.notify_all();
}

void BytePipe::pass_on() {
    std::unique_lock lock(m_mutex);
    wait_for_change(m_changed, lock, [this] { return m_reading != Reading::going || m_full.size() < k_pipe_blocks; });
    if (m_reading == Reading::abandoned) {
        throw Abandoned();
    }
    if (m_reading == Reading::going) {
        m_full.push_back(std::exchange(m_filling, {}));
        m_changed.notify_all();
    }
    if (!m_spare.empty()) {
        m_filling = std::move(m_spare.back());
        m_spare.pop_back();
    }
    m_filling.clear();
}

bool BytePipe::exchange(std::string& block) {
    std::unique_lock lock(m_mutex);
    wait_for_change(m_changed, lock, [this] { return m_is_closed || !m_full.empty(); });
    if (m_full.empty()) {
        return false;
    }
    m_spare.push_back(std::exchange(block, std::move(m_full.front())));
    m_full.pop_front();
    m_changed.notify_all();
    return true;
}

}  // namespace kernelpad
