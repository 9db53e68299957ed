#include "launcher/cli/job_sender.hpp"

#include <fmt/format.h>

#include "common/job/judge.hpp"
#include "launcher/backends/backends.hpp"
#include "launcher/cli/job_progress.hpp"
#include "launcher/cli/result_source.hpp"
#include "launcher/cli/run_flags.hpp"
#include "launcher/cli/service_flags.hpp"
#include "launcher/cli/shared_flags.hpp"

namespace kernelpad {

void add_send_flags(Flags& flags, SendFlags& target) {
    flags.option("--queue-timeout", "SECONDS", target.queue_timeout,
                 "Cancel the run if no runner has taken it by then (default: 3600, or the service's)");
    flags.option("--run-timeout", "SECONDS", target.run_timeout,
                 "Cancel the run if it takes longer (default: the limits of the build and all stages, plus set-up)");
    add_server_flag(flags, target.server, "Have this service run the job; --local then means its machine");
    add_github_flags(flags, target.settings);
}

JobSender::JobSender(const SendFlags& flags, bool wants_job_id, Console& console)
    : m_console(console),
      m_flags(flags),
      m_options{.queue_timeout = checked_timeout("--queue-timeout", flags.queue_timeout),
                .run_timeout = checked_timeout("--run-timeout", flags.run_timeout),
                .wants_job_id = wants_job_id} {
    if (flags.server) {
        NamedService service(*flags.server, flags.settings, console);
        m_settings = service.settings;
        m_settings.gpus = service.loop.run(service.client.list_gpus());
    } else {
        m_settings = load_settings(flags.settings);
    }
    console.warn(m_settings.warnings);
}

Draft JobSender::draft(const JobRequest& request) const {
    Draft draft = draft_job(request, gpus(), std::bind_front(&Console::warn, &m_console));
    if (draft.backend.empty()) {
        throw bad_input("neither the submission nor the task names a GPU that is known here",
                        fmt::format("use --gpu with one of {}, or --local", gpu_names(gpus())));
    }
    return draft;
}

RemoteResult JobSender::send(const Draft& draft) const {
    return m_flags.server ? send_to_service(draft) : RemoteResult{send_directly(draft)};
}

Result JobSender::send_directly(const Draft& draft) const {
    Job job{.config = draft.config, .gpu = draft.gpu};
    job.set_result_key(new_result_key(job.config.mode));

    EventLoop loop;
    const std::unique_ptr<Backend> backend = open_backend(draft.backend, backend_setup(loop, m_settings, m_console));
    JobProgress progress(loop, m_console);
    StopSignal stop;
    stop_on_interrupt(loop, stop, m_console);
    return run_and_remember(job.config, draft.backend, m_console,
                            [&] { return loop.run(run_job(*backend, job, m_options, progress, stop)); });
}

RemoteResult JobSender::send_to_service(const Draft& draft) const {
    NamedService service(*m_flags.server, m_flags.settings, m_console);
    StopSignal stop;
    stop_on_interrupt(service.loop, stop, m_console);
    RemoteResult remote;
    remote.result = run_and_remember(draft.config, *m_flags.server, m_console, [&] {
        remote = service.loop.run(run_remote_job(service.client, draft, m_options, service.progress, stop));
        refuse_if_unheeded(remote.result, draft.config);
        return std::move(remote.result);
    });
    return remote;
}

}  // namespace kernelpad
