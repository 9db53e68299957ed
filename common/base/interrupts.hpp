#pragma once

#include <filesystem>
#include <functional>
#include <mutex>

#include <sys/types.h>

// The launcher's one answer to SIGINT, SIGTERM and SIGHUP. Work that has something to wind up listens for them.
// At any other time they end the process, after its leftovers have been cleared away.
namespace kernelpad {

// Call it before any thread is started. `last_words` runs on another thread, and returns the exit code.
void catch_interrupts(std::function<int()> last_words);

// While it lives, each interrupt calls `handler` on another thread, and does nothing else. One at a time.
class InterruptListener {
public:
    explicit InterruptListener(std::function<void()> handler);
    InterruptListener(const InterruptListener&) = delete;
    InterruptListener& operator=(const InterruptListener&) = delete;
    ~InterruptListener();
};

// The files and process groups that must not outlast an interrupt. None is handled while this lives, so making a
// thing and adding it are one step. It does nothing in a process that catches no interrupts.
class Leftovers {
public:
    Leftovers();

    void add(const std::filesystem::path& path);
    void add(pid_t group);
    void forget(const std::filesystem::path& path);
    void forget(pid_t group);

private:
    std::unique_lock<std::mutex> m_lock;
};

}  // namespace kernelpad
