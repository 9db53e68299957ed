#pragma once

#include <functional>
#include <string>

#include "common/base/interrupts.hpp"
#include "launcher/cli/console.hpp"
#include "launcher/launch/backend.hpp"

namespace kernelpad {

// The event loop of a verb that waits for a backend or a service. It shows a job's progress on the console, and
// handles Ctrl-C. Declare it before the backend or client that uses it.
class CommandLoop final : public JobObserver {
public:
    using BeforeExit = std::function<void(const Error&)>;

    explicit CommandLoop(Console& console);
    CommandLoop(const CommandLoop&) = delete;
    CommandLoop& operator=(const CommandLoop&) = delete;

    // Sets a backend up to run on this loop, and to note its retries and waits on the console.
    [[nodiscard]] BackendSetup backend_setup(Settings settings = {});
    [[nodiscard]] StopSignal& stop_signal() { return m_stop; }

    // Ctrl-C ends the process at once.
    template <typename T>
    T run(Async<T> work) {
        return m_loop.run(std::move(work));
    }

    // The first Ctrl-C requests stop_signal(), which `work` must have been given. The second calls `before_exit` and
    // ends the process.
    template <typename T>
    T run_stoppable(Async<T> work, const BeforeExit& before_exit = {}) {
        const InterruptListener listener([&] { spawn(m_loop.executor(), handle_interrupt(before_exit)); });
        return run(std::move(work));
    }

    void on_run(RunId id, std::string_view url) override;
    void on_progress(const Progress& progress) override;
    void on_line(std::string_view line) override;

private:
    Async<> handle_interrupt(BeforeExit before_exit);
    Async<> keep_status_current();
    void show_status();

    Console& m_console;
    StopSignal m_stop;
    EventLoop m_loop;
    std::string m_status;
    SteadyTime m_status_since;
};

}  // namespace kernelpad
