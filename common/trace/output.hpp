#pragma once

#include <future>
#include <memory>
#include <string>

#include "common/base/files.hpp"

namespace kernelpad::tracing {

// A file that appears whole on commit(), as gzip if its name ends in .gz. A second thread compresses and writes.
class Output {
public:
    explicit Output(const fs::path& path);
    Output(const Output&) = delete;
    Output& operator=(const Output&) = delete;
    ~Output();

    // Takes the bytes and leaves `chunk` empty.
    void write(std::string& chunk);
    void commit();

private:
    struct Gzip;

    void wait();
    void store(std::string_view bytes, bool is_last);

    AtomicFile m_file;
    std::unique_ptr<Gzip> m_gzip;
    std::string m_chunk;
    std::future<void> m_pending;
};

}  // namespace kernelpad::tracing
