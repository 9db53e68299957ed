#pragma once

#include <atomic>
#include <functional>

#include "common/async/async.hpp"

namespace kernelpad {

// Works like in_background(), for blocking work that calls back into the event loop and must end when it is cancelled.
class Worker {
public:
    // Calls `work` on a thread of its own and passes on what it throws. Even when cancelled it waits for the thread.
    static Async<> run(std::function<void(Worker&)> work);

    // The background thread calls these. Both throw an interrupted Error once run() has been cancelled.
    void await(Async<> step);
    void throw_if_cancelled() const;

private:
    explicit Worker(Executor executor) : m_executor(std::move(executor)) {}

    Executor m_executor;
    // Both record the cancellation: the signal for the event loop's thread, and the flag for the background thread.
    StopSignal m_stop;
    std::atomic<bool> m_is_cancelled = false;
};

}  // namespace kernelpad
