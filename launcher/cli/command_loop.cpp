#include "launcher/cli/command_loop.hpp"

#include <fmt/core.h>

namespace kernelpad {

CommandLoop::CommandLoop(Console& console) : m_console(console) {
    spawn(m_loop.executor(), keep_status_current());
}

BackendSetup CommandLoop::backend_setup(Settings settings) {
    return {m_loop.executor(), std::move(settings), [this](std::string_view text) { m_console.note(text); }};
}

void CommandLoop::on_run(RunId id, std::string_view url) {
    on_line(fmt::format("run {}: {}", id, url));
}

void CommandLoop::on_progress(const Progress& progress) {
    m_status = progress.words();
    m_status_since = steady_now();
    show_status();
}

void CommandLoop::on_line(std::string_view line) {
    m_console.note(line);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): a coroutine owns its arguments
Async<> CommandLoop::handle_interrupt(BeforeExit before_exit) {
    if (!m_stop.is_requested()) {
        m_console.note("stopping; interrupt again to leave at once");
        m_stop.request();
        co_return;
    }
    const Error reason(ErrorKind::interrupted, "interrupted again; any cancellation is unconfirmed",
                       "`kernelpad cancel RUN` stops a run that is still going");
    if (before_exit) {
        before_exit(reason);
    }
    // Throwing would destroy the job and this loop, which a background thread may still be using.
    exit_on_interrupt(reason);
}

Async<> CommandLoop::keep_status_current() {
    while (true) {
        co_await sleep_for(Millis(250));
        show_status();
    }
}

void CommandLoop::show_status() {
    if (!m_status.empty()) {
        const auto seconds = std::chrono::duration_cast<std::chrono::seconds>(steady_now() - m_status_since).count();
        m_console.status(m_status, fmt::format("{}:{:02}", seconds / 60, seconds % 60));
    }
}

}  // namespace kernelpad
