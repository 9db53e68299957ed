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

RemoteResult wait_for_result(const WatchFlags& flags, Console& console) {
    if (!flags.server) {
        return {RunHandle(flags.run, console).watch(flags.output.records.has_value())};
    }
    ServiceConnection service(*flags.server, flags.run.settings, console);
    CommandLoop& loop = service.loop;
    return loop.run_stoppable(watch_remote_job(service.client, flags.run.run, loop, loop.stop_signal()));
}

ExitCode watch_and_report(const WatchFlags& flags, Console& console) {
    check_output_flags(flags.output);
    auto [result, links] = wait_for_result(flags, console);
    hide_secrets_in_workflow(result);
    return deliver_result(result, flags.output, console, links);
}

}  // namespace

Action verbs::watch(Flags& flags) {
    const auto target = std::make_shared<WatchFlags>();
    add_run_flags(flags, target->run);
    add_output_flags(flags, target->output);
    add_commit_flag(flags, target->output);
    add_server_flag(flags, target->server, "RUN is the id or link of a job of this service");
    flags.examples({"kernelpad watch 20471130582", "kernelpad watch --local 7 --json"});
    return [target](Console& console) { return watch_and_report(*target, console); };
}

}  // namespace kernelpad
