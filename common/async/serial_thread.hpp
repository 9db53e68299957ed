#pragma once

#include <functional>
#include <memory>

#include "common/async/async.hpp"

namespace boost::asio {
class thread_pool;  // NOLINT(*-naming)
}

namespace kernelpad {

// As in_background(), on one lasting thread that takes the calls in the order they were made.
class SerialThread {
public:
    SerialThread();
    // Sees through the calls that are waiting.
    ~SerialThread();

    Async<> run(std::function<void()> work);

private:
    std::unique_ptr<asio::thread_pool> m_thread;
};

}  // namespace kernelpad
