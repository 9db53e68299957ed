#include "launcher/cli/job_sender.hpp"

#include <fmt/format.h>

#include "common/job/judge.hpp"
#include "common/job/labels.hpp"
#include "launcher/backends/backends.hpp"
#include "launcher/cli/defines.hpp"
#include "launcher/cli/replay.hpp"
#include "launcher/cli/service_flags.hpp"
#include "launcher/cli/shared_flags.hpp"

namespace kernelpad {
namespace {

// Adds a job to the history, however it ends. `place` is the name of its backend or the address of its service.
class HistoryRecorder {
public:
    HistoryRecorder(const PreparedJob& job, std::string place, Console& console)
        : m_job(job), m_place(std::move(place)), m_console(console) {}

    RemoteResult run(CommandLoop& loop, Async<RemoteResult> job) const {
        try {
            RemoteResult remote = loop.run_stoppable(std::move(job), [this](const Error& error) { record(error); });
            remote.links.entry = record(remote.result, remote.links.page_url);
            return remote;
        } catch (const Error& error) {
            // After bad input there was no job.
            if (error.kind() != ErrorKind::bad_input) {
                record(error);
            }
            throw;
        }
    }

private:
    std::string record(const Result& result, const std::string& page_url = {}) const {
        try {
            std::string entry = History().add(result, m_place, submission_to_keep(m_job, result), page_url);
            m_console.note("kept in the history as " + entry);
            return entry;
        } catch (const std::runtime_error& error) {
            m_console.warning(fmt::format("the job is not in the history: {}", error.what()));
            return {};
        }
    }

    void record(const Error& error) const {
        Result result{.error = error.what(),
                      .hint = error.hint(),
                      .verdict = error.is_cancellation() ? Verdict::cancelled : Verdict::error};
        label_result(result, m_job.config);
        record(result);
    }

    const PreparedJob& m_job;
    std::string m_place;
    Console& m_console;
};

Async<RemoteResult> run_on_backend(Backend& backend, const PreparedJob& prepared, JobOptions options,
                                   JobObserver& observer, StopSignal& stop) {
    Job job{.config = prepared.config, .gpu = prepared.gpu};
    job.set_result_key(new_result_key(job.config.mode));
    RemoteResult remote;
    remote.result = co_await run_job(backend, job, options, observer, stop);
    co_return remote;
}

Async<RemoteResult> run_on_service(ServiceClient& service, const PreparedJob& prepared, JobOptions options,
                                   JobObserver& observer, StopSignal& stop) {
    RemoteResult remote = co_await run_remote_job(service, prepared, options, observer, stop);
    refuse_if_unheeded(remote.result, prepared.config);
    co_return remote;
}

Async<Result> without_links(Async<RemoteResult> job) {
    RemoteResult remote = co_await std::move(job);
    co_return std::move(remote.result);
}

}  // namespace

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
        ServiceConnection service(*flags.server, flags.settings, console);
        m_settings = service.settings;
        m_settings.gpus = service.loop.run(service.client.list_gpus());
    } else {
        m_settings = load_settings(flags.settings);
    }
    console.warn(m_settings.warnings);
}

PreparedJob JobSender::prepare(const JobRequest& request) const {
    PreparedJob prepared = prepare_with_history(request, gpus(), std::bind_front(&Console::warn, &m_console));
    require_backend(prepared, gpus());
    return prepared;
}

RemoteResult JobSender::send(const PreparedJob& prepared) const {
    m_console.warn(warnings_of_unused_defines(prepared));
    const HistoryRecorder recorder(prepared, m_flags.server.value_or(prepared.backend), m_console);
    if (m_flags.server) {
        ServiceConnection service(*m_flags.server, m_flags.settings, m_console);
        CommandLoop& loop = service.loop;
        return recorder.run(loop, run_on_service(service.client, prepared, m_options, loop, loop.stop_signal()));
    }
    CommandLoop loop(m_console);
    const std::unique_ptr<Backend> backend = open_backend(prepared.backend, loop.backend_setup(m_settings));
    return recorder.run(loop, run_on_backend(*backend, prepared, m_options, loop, loop.stop_signal()));
}

void JobSender::send_many(const std::function<Async<>(const RunJob&, JobObserver&, StopSignal&)>& work) const {
    if (m_flags.server) {
        ServiceConnection service(*m_flags.server, m_flags.settings, m_console);
        StopSignal& stop = service.loop.stop_signal();
        const RunJob run = [&](const PreparedJob& job, JobObserver& observer) {
            return without_links(run_on_service(service.client, job, m_options, observer, stop));
        };
        service.loop.run_stoppable(work(run, service.loop, stop));
        return;
    }
    CommandLoop loop(m_console);
    std::map<std::string, std::unique_ptr<Backend>> backends;
    const RunJob run = [&](const PreparedJob& job, JobObserver& observer) {
        std::unique_ptr<Backend>& backend = backends[job.backend];
        if (!backend) {
            backend = open_backend(job.backend, loop.backend_setup(m_settings));
        }
        return without_links(run_on_backend(*backend, job, m_options, observer, loop.stop_signal()));
    };
    loop.run_stoppable(work(run, loop, loop.stop_signal()));
}

}  // namespace kernelpad
