#include "launcher/cli/job_progress.hpp"
#include "launcher/cli/result_output.hpp"
#include "launcher/cli/run_flags.hpp"
#include "launcher/cli/verbs.hpp"

namespace kernelpad {
namespace {

struct WatchFlags {
    RunFlags run;
    OutputFlags output;
};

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
    flags.examples({"kernelpad watch 20471130582", "kernelpad watch --local 7 --json"});
    return [target](Console& console) { return watch_and_report(*target, console); };
}

}  // namespace kernelpad
