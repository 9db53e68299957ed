#include "common/trace/input.hpp"

#include <zlib.h>

#include "common/base/error.hpp"
#include "common/base/limits.hpp"

namespace kernelpad::tracing {

Input::Input(const fs::path& path, ReadAllowance& allowance)
    : m_file(gzopen(path.c_str(), "rbe"), gzclose), m_allowance(allowance) {
    if (!m_file) {
        throw os_failure("open it", ErrorKind::bad_input);
    }
    gzbuffer(m_file.get(), 128 * k_kib);
}

std::size_t Input::read_ahead() {
    m_spare.resize(k_mib);
    const int count = gzread(m_file.get(), m_spare.data(), static_cast<unsigned>(m_spare.size()));
    int status = Z_OK;
    gzerror(m_file.get(), &status);
    if (status == Z_ERRNO) {
        throw os_failure("read it", ErrorKind::bad_input);
    }
    if (count <= 0 && status != Z_OK) {
        throw bad_input(status == Z_BUF_ERROR ? "its gzip stream is cut short" : "its gzip stream is damaged");
    }
    return count;
}

std::string_view Input::peek() {
    if (!m_unread.empty()) {
        return m_unread;
    }
    const std::size_t size = m_ahead.valid() ? m_ahead.get() : read_ahead();
    m_buffer.swap(m_spare);
    if (size > m_allowance.bytes) {
        throw bad_input("it is larger than the limit for captures");
    }
    if (std::chrono::steady_clock::now() > m_allowance.deadline) {
        throw bad_input("the time for reading captures ran out");
    }
    m_allowance.bytes -= size;
    if (size == m_buffer.size()) {
        m_ahead = std::async(std::launch::async, [this] { return read_ahead(); });
    }
    m_raw_chunk = {m_buffer.data(), size};
    return m_unread = m_decoder.decode(m_raw_chunk);
}

std::string_view Input::next() {
    const std::string_view chunk = peek();
    m_unread = {};
    return chunk;
}

}  // namespace kernelpad::tracing
