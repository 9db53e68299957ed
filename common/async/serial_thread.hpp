#pragma once

#include <functional>
#include <memory>

#include "common/async/async.hpp"

namespace boost::asio {
class thread_pool;  // NOLINT(*-naming)
}

namespace kernelpad {

// Works like in_background(), but one long-lived thread takes all calls, in the order in which they were made.
class SerialThread {
public:
    SerialThread();
    // Finishes the calls that are still queued.
    ~SerialThread();

    Async<> run(std::function<void()> work);

private:
    std::unique_ptr<asio::thread_pool> m_thread;
};

}  // namespace kernelpad
