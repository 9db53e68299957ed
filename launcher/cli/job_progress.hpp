#pragma once

#include <string>

#include "launcher/artifacts/artifact_reader.hpp"
#include "launcher/cli/console.hpp"
#include "launcher/launch/job_driver.hpp"

namespace kernelpad {

// Shows a job's progress, with the time spent in each state.
class JobProgress final : public JobObserver {
public:
    // The loop must not run again once this is gone.
    JobProgress(EventLoop& loop, Console& console);

    void on_run(RunId id, std::string_view url) override;
    void on_progress(const Progress& progress) override;
    void on_line(std::string_view line) override;

private:
    Async<> tick();
    void show();

    Console& m_console;
    std::string m_status;
    SteadyTime m_since;
};

// The first interrupt requests `stop`. The second ends the process at once.
void stop_on_interrupt(EventLoop& loop, StopSignal& stop, Console& console);

[[nodiscard]] ArtifactReader::OnProgress show_transfer(Console& console, std::string artifact_name);

}  // namespace kernelpad
