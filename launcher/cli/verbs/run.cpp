#include <fmt/format.h>

#include "launcher/backend/local_backend.hpp"
#include "launcher/cli/job_flags.hpp"
#include "launcher/cli/job_progress.hpp"
#include "launcher/cli/result_output.hpp"
#include "launcher/cli/run_flags.hpp"
#include "launcher/cli/setting_flags.hpp"
#include "launcher/cli/verbs.hpp"

namespace kernelpad {
namespace {

struct RunVerbFlags {
    JobFlags job;
    SettingFlags settings;
    OutputFlags output;
    std::optional<std::int64_t> queue_timeout;
    std::optional<std::int64_t> run_timeout;
};

std::optional<std::chrono::seconds> checked_timeout(std::string_view flag, std::optional<std::int64_t> seconds) {
    // GitHub ends every run by then.
    constexpr std::chrono::seconds longest = std::chrono::days(35);
    if (seconds && (*seconds < 1 || *seconds > longest.count())) {
        throw bad_input(fmt::format("{} must be from 1 to {} seconds", flag, longest.count()));
    }
    return seconds ? std::optional(std::chrono::seconds(*seconds)) : std::nullopt;
}

ExitCode run_and_report(const RunVerbFlags& flags, Console& console) {
    const JobOptions options{
        .queue_timeout = checked_timeout("--queue-timeout", flags.queue_timeout).value_or(k_default_queue_timeout),
        .run_timeout = checked_timeout("--run-timeout", flags.run_timeout),
        .wants_job_id = flags.output.records.has_value()};
    const Settings settings = load_settings(flags.settings);
    const PreparedJob prepared = prepare_job(flags.job, settings);
    const Job job{.config = prepared.config, .gpu = flags.job.local ? prepared.gpu : required_gpu(prepared, settings)};
    check_output_flags(flags.output);

    EventLoop loop;
    const std::unique_ptr<Backend> backend = flags.job.local
                                                 ? make_local_backend(loop.executor(), LocalStore(local_runs_folder()))
                                                 : connect_to_github(loop, settings, console);
    JobProgress progress(loop, console);
    StopSignal stop;
    stop_on_interrupt(loop, stop, console);
    return deliver_result(loop.run(run_job(*backend, job, options, progress, stop)), flags.output, console);
}

}  // namespace

Action verbs::run(Flags& flags) {
    const auto target = std::make_shared<RunVerbFlags>();
    add_job_flags(flags, target->job);
    add_output_flags(flags, target->output);
    flags.option("--queue-timeout", "SECONDS", target->queue_timeout,
                 "Cancel the run if no runner has taken it by then (default: 3600)");
    flags.option("--run-timeout", "SECONDS", target->run_timeout,
                 "Cancel the run if it takes longer (default: the limits of the build and all stages, plus set-up)");
    add_github_flags(flags, target->settings);
    flags.examples({"kernelpad run examples/softmax-cpp --local", "kernelpad run my-task kernel.cu --gpu NVIDIA",
                    "kernelpad run my-task --gpu MI300 --mode benchmark --profile"});
    return [target](Console& console) { return run_and_report(*target, console); };
}

}  // namespace kernelpad
