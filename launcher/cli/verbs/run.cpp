#include <fmt/format.h>

#include "launcher/backends/backends.hpp"
#include "launcher/cli/job_progress.hpp"
#include "launcher/cli/result_output.hpp"
#include "launcher/cli/result_source.hpp"
#include "launcher/cli/run_flags.hpp"
#include "launcher/cli/service_flags.hpp"
#include "launcher/cli/shared_flags.hpp"
#include "launcher/cli/verbs.hpp"
#include "launcher/remote/remote_job.hpp"

namespace kernelpad {
namespace {

struct RunVerbFlags {
    JobRequest job;
    SettingFlags settings;
    OutputFlags output;
    std::optional<std::int64_t> queue_timeout;
    std::optional<std::int64_t> run_timeout;
    std::optional<std::string> server;
};

Draft job_from(const RunVerbFlags& flags, const Settings& settings, Console& console) {
    Draft draft = prepare_job(flags.job, settings, console);
    if (draft.backend.empty()) {
        throw bad_input("neither the submission nor the task names a GPU that is known here",
                        fmt::format("use --gpu with one of {}, or --local", gpu_names(settings.gpus)));
    }
    check_output_flags(flags.output);
    return draft;
}

Result run_directly(const RunVerbFlags& flags, const JobOptions& options, Console& console) {
    const Settings settings = load_settings(flags.settings);
    Draft draft = job_from(flags, settings, console);
    Job job{.config = std::move(draft.config), .gpu = draft.gpu};
    job.set_result_key(new_result_key(job.config.mode));

    EventLoop loop;
    const std::unique_ptr<Backend> backend = open_backend(draft.backend, backend_setup(loop, settings, console));
    JobProgress progress(loop, console);
    StopSignal stop;
    stop_on_interrupt(loop, stop, console);
    return run_and_remember(job.config, draft.backend, console,
                            [&] { return loop.run(run_job(*backend, job, options, progress, stop)); });
}

RemoteResult run_on_service(const RunVerbFlags& flags, const JobOptions& options, Console& console) {
    NamedService service(*flags.server, flags.settings, console);
    service.settings.gpus = service.loop.run(service.client.list_gpus());
    const Draft draft = job_from(flags, service.settings, console);

    StopSignal stop;
    stop_on_interrupt(service.loop, stop, console);
    RemoteResult remote;
    remote.result = run_and_remember(draft.config, *flags.server, console, [&] {
        remote = service.loop.run(run_remote_job(service.client, draft, options, service.progress, stop));
        return std::move(remote.result);
    });
    return remote;
}

ExitCode run_and_report(const RunVerbFlags& flags, Console& console) {
    const JobOptions options{.queue_timeout = checked_timeout("--queue-timeout", flags.queue_timeout),
                             .run_timeout = checked_timeout("--run-timeout", flags.run_timeout),
                             .wants_job_id = flags.output.records.has_value()};
    auto [result, page_url] =
        flags.server ? run_on_service(flags, options, console) : RemoteResult{run_directly(flags, options, console)};
    hide_secrets_in_workflow(result);
    return deliver_result(result, flags.output, console, page_url);
}

}  // namespace

Action verbs::run(Flags& flags) {
    const auto target = std::make_shared<RunVerbFlags>();
    add_job_flags(flags, target->job);
    add_output_flags(flags, target->output);
    flags.option("--queue-timeout", "SECONDS", target->queue_timeout,
                 "Cancel the run if no runner has taken it by then (default: 3600, or the service's)");
    flags.option("--run-timeout", "SECONDS", target->run_timeout,
                 "Cancel the run if it takes longer (default: the limits of the build and all stages, plus set-up)");
    add_server_flag(flags, target->server, "Have this service run the job; --local then means its machine");
    add_github_flags(flags, target->settings);
    flags.examples({"kernelpad run examples/softmax-cpp --local", "kernelpad run my-task kernel.cu --gpu NVIDIA",
                    "kernelpad run my-task --gpu MI300 --mode benchmark --profile",
                    "kernelpad run my-task --gpu NVIDIA --server https://kernels.example.org"});
    return [target](Console& console) { return run_and_report(*target, console); };
}

}  // namespace kernelpad
