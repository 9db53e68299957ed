#pragma once

#include <optional>
#include <string>

#include "launcher/cli/flags.hpp"
#include "launcher/launch/job_driver.hpp"
#include "launcher/remote/remote_job.hpp"
#include "launcher/settings/settings.hpp"
#include "launcher/task/draft.hpp"

// How `run`, `sweep` and `gate` get a job carried out: by its GPU's backend, or by a service.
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
    // draft_job(), with its warnings on the console. Throws bad input if the job has nowhere to go.
    [[nodiscard]] Draft draft(const JobRequest& request) const;
    // Shows its progress, and adds it to the history. Only a service's job has a page.
    [[nodiscard]] RemoteResult send(const Draft& draft) const;

private:
    [[nodiscard]] Result send_directly(const Draft& draft) const;
    [[nodiscard]] RemoteResult send_to_service(const Draft& draft) const;

    Console& m_console;
    SendFlags m_flags;
    JobOptions m_options;
    Settings m_settings;
};

}  // namespace kernelpad
