#pragma once

#include <filesystem>
#include <functional>
#include <mutex>

#include <sys/types.h>

#include "common/base/error.hpp"

// An interrupt is SIGINT, SIGTERM or SIGHUP. Work that must shut down in order, such as a job whose run has to be
// cancelled, listens for interrupts. At any other time an interrupt calls exit_on_interrupt().
namespace kernelpad {

// Call this before any thread is started. `report` prints why the process ends and returns the exit code. It may be
// called on any thread.
void catch_interrupts(std::function<int(const Error&)> report);

// Cleans up what InterruptCleanup was given, reports `reason` and ends the process. No destructor runs, so no object
// is destroyed under a thread that still uses it. catch_interrupts() must have been called.
[[noreturn]] void exit_on_interrupt(const Error& reason);

// While a listener exists, each interrupt only calls `handler`, on another thread. There is one listener at a time.
class InterruptListener {
public:
    explicit InterruptListener(std::function<void()> handler);
    InterruptListener(const InterruptListener&) = delete;
    InterruptListener& operator=(const InterruptListener&) = delete;
    ~InterruptListener();
};

// Registers the files to remove and the process groups to kill if an interrupt ends the process. Interrupts wait while
// this object exists, so none can come between creating a file and registering it. In a process that has not called
// catch_interrupts(), it does nothing.
class InterruptCleanup {
public:
    InterruptCleanup();

    void add(const std::filesystem::path& path);
    void add(pid_t group);
    void forget(const std::filesystem::path& path);
    void forget(pid_t group);

private:
    std::unique_lock<std::mutex> m_lock;
};

}  // namespace kernelpad
