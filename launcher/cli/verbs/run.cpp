#include <fmt/format.h>

#include "common/base/environment.hpp"
#include "launcher/backends/backends.hpp"
#include "launcher/cli/job_progress.hpp"
#include "launcher/cli/result_output.hpp"
#include "launcher/cli/result_source.hpp"
#include "launcher/cli/run_flags.hpp"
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

Result run_on_service(const RunVerbFlags& flags, const JobOptions& options, Console& console) {
    if (flags.settings.repo || flags.settings.ref || flags.settings.api_url) {
        throw bad_input("--repo, --ref and --api-url do not go with --server", "the service has its own settings");
    }
    Settings settings = load_settings(flags.settings);

    EventLoop loop;
    JobProgress progress(loop, console);
    ServiceClient service(*flags.server, settings, [&progress](std::string_view text) {
        progress.on_progress({Phase::other, std::string(text)});
    });
    settings.gpus = loop.run(service.list_gpus());
    const Draft draft = job_from(flags, settings, console);

    StopSignal stop;
    stop_on_interrupt(loop, stop, console);
    return run_and_remember(draft.config, *flags.server, console,
                            [&] { return loop.run(run_remote_job(service, draft, options, progress, stop)); });
}

ExitCode run_and_report(const RunVerbFlags& flags, Console& console) {
    const JobOptions options{.queue_timeout = checked_timeout("--queue-timeout", flags.queue_timeout),
                             .run_timeout = checked_timeout("--run-timeout", flags.run_timeout),
                             .wants_job_id = flags.output.records.has_value()};
    Result result = flags.server ? run_on_service(flags, options, console) : run_directly(flags, options, console);
    if (get_env("GITHUB_ACTIONS")) {
        // What a workflow prints may be public.
        result.private_failure.clear();
    }
    return deliver_result(result, flags.output, console);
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
    flags.option("--server", "URL", target->server,
                 "Have this service run the job, with KERNELPAD_API_TOKEN; --local then means its machine");
    add_github_flags(flags, target->settings);
    flags.examples({"kernelpad run examples/softmax-cpp --local", "kernelpad run my-task kernel.cu --gpu NVIDIA",
                    "kernelpad run my-task --gpu MI300 --mode benchmark --profile",
                    "kernelpad run my-task --gpu NVIDIA --server https://kernels.example.org"});
    return [target](Console& console) { return run_and_report(*target, console); };
}

}  // namespace kernelpad
