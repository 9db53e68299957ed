#pragma once

#include <optional>
#include <string>

#include "launcher/batch/batch_driver.hpp"
#include "launcher/cli/flags.hpp"
#include "launcher/launch/job_driver.hpp"
#include "launcher/remote/remote_job.hpp"
#include "launcher/settings/settings.hpp"
#include "launcher/task/prepared_job.hpp"

// `run`, `sweep`, `gate` and `batch` send their jobs through this, either to the GPU's backend or to a service.
namespace kernelpad {

struct SendFlags {
    SettingFlags settings;
    std::optional<std::int64_t> queue_timeout;
    std::optional<std::int64_t> run_timeout;
    std::optional<std::string> server;
};

void add_send_flags(Flags& flags, SendFlags& target);

class JobSender {
public:
    // Reads the settings, and asks a service for its GPUs.
    JobSender(const SendFlags& flags, bool wants_job_id, Console& console);

    [[nodiscard]] const std::vector<Gpu>& gpus() const { return m_settings.gpus; }
    // Calls prepare_job() and prints its warnings. Throws bad input if the job has nowhere to go.
    [[nodiscard]] PreparedJob prepare(const JobRequest& request) const;
    // Runs the job, shows its progress and adds it to the history. Only a service's job has a page.
    [[nodiscard]] RemoteResult send(const PreparedJob& prepared) const;
    // Runs `work`, which may have several jobs going at once. They are not added to the history.
    void send_many(const std::function<Async<>(const RunJob&, JobObserver&, StopSignal&)>& work) const;

private:
    Console& m_console;
    SendFlags m_flags;
    JobOptions m_options;
    Settings m_settings;
};

}  // namespace kernelpad
