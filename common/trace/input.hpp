#pragma once

#include <chrono>
#include <cstdint>
#include <future>
#include <memory>
#include <string>
#include <string_view>

#include "common/base/files.hpp"
#include "common/base/text_file.hpp"

struct gzFile_s;  // NOLINT(*-naming)

namespace kernelpad::tracing {

// Limits the reading of files that a submission or an uploader wrote. One allowance may serve many files.
struct ReadAllowance {
    // This many bytes are left, counted after decompression.
    std::uint64_t bytes = UINT64_MAX;
    std::chrono::steady_clock::time_point deadline = std::chrono::steady_clock::time_point::max();
};

// Reads a plain or gzip file in chunks, and passes them through a TextDecoder. Errors are bad input and do not name the
// file.
class Input {
public:
    Input(const fs::path& path, ReadAllowance& allowance);

    // Returns what next() will give. At first that is the file's leading megabyte.
    [[nodiscard]] std::string_view peek();
    // Returns the bytes of the chunk that peek() or next() gave last, inflated but not decoded as text.
    [[nodiscard]] std::string_view raw_chunk() const { return m_raw_chunk; }
    // Returns an empty chunk at the end. A chunk is valid until the next call.
    [[nodiscard]] std::string_view next();

private:
    // Fills m_spare.
    [[nodiscard]] std::size_t read_ahead();

    std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> m_file;
    ReadAllowance& m_allowance;
    std::string m_buffer;
    std::string m_spare;
    std::string_view m_raw_chunk;
    TextDecoder m_decoder;
    std::string_view m_unread;
    // A second thread reads and inflates the next chunk. This member is last, so that the thread ends before the others
    // are destroyed.
    std::future<std::size_t> m_ahead;
};

}  // namespace kernelpad::tracing
