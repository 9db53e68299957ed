#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "common/zip/archive.hpp"

namespace kernelpad {

// Carries a file from the thread that receives it to one that reads it from front to back. It holds a few
// megabytes, and whichever side is ahead blocks.
class BytePipe {
public:
    struct Abandoned : std::exception {};

    void write(std::string_view bytes);
    void close();

    // The one reader. It may skip ahead, but throws if it goes far back or meets the end early.
    [[nodiscard]] std::unique_ptr<ByteSource> reader(std::uint64_t size);
    // When the reader is done: what is still written is dropped, or else write() throws Abandoned.
    void drop_the_rest() { end_reading(Reading::done); }
    void abandon() { end_reading(Reading::abandoned); }

private:
    class Reader;
    enum class Reading { going, done, abandoned };

    void end_reading(Reading how);
    void pass_on();
    // Trades a used block for the next. False at the end.
    bool exchange(std::string& block);

    // The writer's own.
    std::string m_filling;

    std::mutex m_mutex;
    std::condition_variable m_changed;
    std::deque<std::string> m_full;
    std::vector<std::string> m_spare;
    bool m_is_closed = false;
    Reading m_reading = Reading::going;
};

}  // namespace kernelpad
