#include "common/trace/output.hpp"

#include <array>
#include <cstdint>

#include <isa-l/igzip_lib.h>

#include "common/base/error.hpp"

namespace kernelpad::tracing {

// Compression uses ISA-L, because zlib, even at its fastest, cannot keep up with the thread that writes the text.
struct Output::Gzip {
    Gzip() {
        isal_deflate_init(&stream);
        stream.gzip_flag = IGZIP_GZIP;
        stream.level = 1;
        stream.level_buf = workspace.data();
        stream.level_buf_size = workspace.size();
    }

    isal_zstream stream{};
    std::array<std::uint8_t, ISAL_DEF_LVL1_DEFAULT> workspace{};
};

Output::Output(const fs::path& path)
    : m_file(path), m_gzip(path.extension() == ".gz" ? std::make_unique<Gzip>() : nullptr) {}

Output::~Output() {
    if (m_pending.valid()) {
        m_pending.wait();
    }
}

void Output::write(std::string& chunk) {
    wait();
    m_chunk.swap(chunk);
    chunk.clear();
    m_pending = std::async(std::launch::async, [this] { store(m_chunk, false); });
}

void Output::commit() {
    wait();
    store("", true);
    m_file.commit();
}

void Output::wait() {
    if (m_pending.valid()) {
        m_pending.get();
    }
}

void Output::store(std::string_view bytes, bool is_last) {
    if (!m_gzip) {
        m_file.write(bytes);
        return;
    }
    isal_zstream& stream = m_gzip->stream;
    stream.next_in = reinterpret_cast<std::uint8_t*>(const_cast<char*>(bytes.data()));
    stream.avail_in = bytes.size();
    stream.end_of_stream = is_last ? 1 : 0;
    std::array<char, 65'536> packed{};
    do {
        stream.next_out = reinterpret_cast<std::uint8_t*>(packed.data());
        stream.avail_out = packed.size();
        if (isal_deflate(&stream) != COMP_OK) {
            throw failure("cannot compress the trace");
        }
        m_file.write({packed.data(), packed.size() - stream.avail_out});
    } while (is_last ? stream.internal_state.state != ZSTATE_END : stream.avail_in > 0);
}

}  // namespace kernelpad::tracing
