#include "launcher/artifacts/spool.hpp"

#include <algorithm>
#include <cstdlib>

#include <fcntl.h>
#include <unistd.h>

#include "common/base/error.hpp"

namespace kernelpad {
namespace {

Descriptor create_nameless_file(const fs::path& folder) {
    // If this fails, so does the next step, with the cause.
    std::error_code ignored;
    fs::create_directories(folder, ignored);
    std::string name = folder / ".download-XXXXXX";
    Descriptor file(mkostemp(name.data(), O_CLOEXEC));
    if (!file) {
        throw os_failure("create a file in " + folder.string());
    }
    unlink(name.c_str());
    return file;
}

}  // namespace

void Spool::append(std::string_view bytes) {
    if (!m_file && (!m_folder || m_memory.size() + bytes.size() <= k_spool_memory_bytes)) {
        m_memory.append(bytes);
        return;
    }
    if (!m_file) {
        m_file = create_nameless_file(*m_folder);
        write_all(m_file.get(), std::exchange(m_memory, {}), m_folder->native());
    }
    write_all(m_file.get(), bytes, m_folder->native());
}

std::unique_ptr<ByteSource> Spool::finish() && {
    return m_file ? file_source(std::move(m_file)) : memory_source(std::move(m_memory));
}

void copy_bytes(ByteSource& source, std::uint64_t offset, std::uint64_t length, const ByteSink& sink) {
    std::string buffer(std::min(length, 256 * k_kib), '\0');
    for (std::uint64_t done = 0; done < length; done += buffer.size()) {
        buffer.resize(std::min<std::uint64_t>(buffer.size(), length - done));
        source.read(offset + done, buffer);
        sink(buffer);
    }
}

}  // namespace kernelpad
