#include "launcher/cli/job_progress.hpp"
#include "launcher/cli/result_output.hpp"
#include "launcher/cli/run_flags.hpp"
#include "launcher/cli/service_flags.hpp"
#include "launcher/cli/verbs.hpp"
#include "launcher/remote/remote_job.hpp"

namespace kernelpad {
namespace {

struct WatchFlags {
    RunFlags run;
    OutputFlags output;
    std::optional<std::string> server;
};

ExitCode watch_on_service(const WatchFlags& flags, Console& console) {
    NamedService service(*flags.server, flags.run.settings, console);
    check_output_flags(flags.output);
    StopSignal stop;
    stop_on_interrupt(service.loop, stop, console);
    auto [result, page_url] = service.loop.run(watch_remote_job(service.client, flags.run.run, service.progress, stop));
    hide_secrets_in_workflow(result);
    return deliver_result(result, flags.output, console, page_url);
}

ExitCode watch_and_report(const WatchFlags& flags, Console& console) {
    NamedRun run(flags.run, console);
    check_output_flags(flags.output);
    JobProgress progress(run.loop(), console);
    StopSignal stop;
    stop_on_interrupt(run.loop(), stop, console);
    const JobOptions options{.wants_job_id = flags.output.records.has_value()};
    const Result result = run.loop().run(watch_run(run.backend(), run.id(), options, progress, stop));
    return deliver_result(result, flags.output, console);
}

}  // namespace

Action verbs::watch(Flags& flags) {
    const auto target = std::make_shared<WatchFlags>();
    add_run_flags(flags, target->run);
    add_output_flags(flags, target->output);
    add_commit_flag(flags, target->output);
    add_server_flag(flags, target->server, "RUN is the id or link of a job of this service");
    flags.examples({"kernelpad watch 20471130582", "kernelpad watch --local 7 --json"});
    return [target](Console& console) {
        return target->server ? watch_on_service(*target, console) : watch_and_report(*target, console);
    };
}

}  // namespace kernelpad
