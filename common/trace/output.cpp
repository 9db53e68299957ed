#include "common/trace/output.hpp"

#include <array>

#include <zlib.h>

#include "common/error.hpp"

namespace kernelpad::tracing {

Output::Output(const fs::path& path) : m_file(path) {
    if (path.extension() == ".gz") {
        constexpr int gzip_window = 16 + MAX_WBITS;
        m_gzip = std::make_unique<z_stream>();
        if (deflateInit2(m_gzip.get(), Z_BEST_SPEED, Z_DEFLATED, gzip_window, 8, Z_DEFAULT_STRATEGY) != Z_OK) {
            throw failure("cannot start to compress " + path.string());
        }
    }
}

Output::~Output() {
    if (m_pending.valid()) {
        m_pending.wait();
    }
    if (m_gzip) {
        deflateEnd(m_gzip.get());
    }
}

void Output::write(std::string& chunk) {
    wait();
    m_chunk.swap(chunk);
    chunk.clear();
    m_pending = std::async(std::launch::async, [this] { store(m_chunk, Z_NO_FLUSH); });
}

void Output::commit() {
    wait();
    store({}, Z_FINISH);
    m_file.commit();
}

void Output::wait() {
    if (m_pending.valid()) {
        m_pending.get();
    }
}

void Output::store(std::string_view bytes, int flush) {
    if (!m_gzip) {
        m_file.write(bytes);
        return;
    }
    m_gzip->next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data()));
    m_gzip->avail_in = static_cast<uInt>(bytes.size());
    std::array<char, 65'536> packed{};
    do {
        m_gzip->next_out = reinterpret_cast<Bytef*>(packed.data());
        m_gzip->avail_out = packed.size();
        deflate(m_gzip.get(), flush);
        m_file.write({packed.data(), packed.size() - m_gzip->avail_out});
    } while (m_gzip->avail_out == 0);
}

}  // namespace kernelpad::tracing
