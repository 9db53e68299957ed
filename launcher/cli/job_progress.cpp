#include "launcher/cli/job_progress.hpp"

#include <fmt/format.h>

#include "common/text/text.hpp"

namespace kernelpad {

JobProgress::JobProgress(EventLoop& loop, Console& console) : m_console(console) {
    spawn(loop.executor(), tick());
}

void JobProgress::on_run(RunId id, std::string_view url) {
    on_line(fmt::format("run {}: {}", id, url));
}

void JobProgress::on_progress(const Progress& progress) {
    m_status = progress.words();
    m_since = steady_now();
    show();
}

void JobProgress::on_line(std::string_view line) {
    m_console.note(line);
}

Async<> JobProgress::tick() {
    while (true) {
        co_await sleep_for(Millis(250));
        show();
    }
}

void JobProgress::show() {
    if (!m_status.empty()) {
        const auto seconds = std::chrono::duration_cast<std::chrono::seconds>(steady_now() - m_since).count();
        m_console.status(m_status, fmt::format("{}:{:02}", seconds / 60, seconds % 60));
    }
}

void stop_on_interrupt(EventLoop& loop, StopSignal& stop, Console& console) {
    loop.on_interrupt([&stop, &console] {
        if (stop.is_requested()) {
            throw Error(ErrorKind::interrupted, "interrupted again; any cancellation is unconfirmed",
                        "`kernelpad cancel RUN` stops a run that is still going");
        }
        console.note("stopping; interrupt again to leave at once");
        stop.request();
    });
}

ArtifactReader::OnProgress show_transfer(Console& console, std::string artifact_name) {
    return [&console, name = std::move(artifact_name), next = SteadyTime()](const TransferProgress& progress) mutable {
        if (steady_now() < next && progress.done != progress.total) {
            return;
        }
        next = steady_now() + Millis(100);
        const bool is_download = progress.step == TransferProgress::Step::downloading;
        console.status(fmt::format("{} {}", is_download ? "downloading" : "unpacking", name),
                       fmt::format("{} of {}", format_bytes(progress.done), format_bytes(progress.total)));
    };
}

}  // namespace kernelpad
