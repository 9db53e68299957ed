#include "launcher/cli/job_sender.hpp"
#include "launcher/cli/result_output.hpp"
#include "launcher/cli/shared_flags.hpp"
#include "launcher/cli/verbs.hpp"

namespace kernelpad {
namespace {

struct RunVerbFlags {
    JobRequest job;
    RoundFlags rounds;
    OutputFlags output;
    SendFlags send;
};

void apply_round_flags(const RoundFlags& flags, Config& config) {
    if (!flags.rounds && !flags.time_limit) {
        return;
    }
    if (!config.baseline && config.variants.empty()) {
        throw bad_input("--rounds and --time-limit go with --baseline", "only a comparison is timed in rounds");
    }
    const Rounds given = rounds_from(flags, config.rounds.max);
    config.rounds.max = given.max;
    config.rounds.time_limit = flags.time_limit ? given.time_limit : config.rounds.time_limit;
    validate(config);
}

ExitCode run_and_report(const RunVerbFlags& flags, Console& console) {
    const JobSender sender(flags.send, flags.output.records.has_value(), console);
    PreparedJob prepared = sender.prepare(flags.job);
    apply_round_flags(flags.rounds, prepared.config);
    check_output_flags(flags.output);
    auto [result, links] = sender.send(prepared);
    hide_secrets_in_workflow(result);
    return deliver_result(result, flags.output, console, links);
}

}  // namespace

Action verbs::run(Flags& flags) {
    const auto target = std::make_shared<RunVerbFlags>();
    add_job_flags(flags, target->job);
    add_round_flags(flags, target->rounds, "With --baseline, how often each kernel is timed; by default 11");
    add_output_flags(flags, target->output);
    add_send_flags(flags, target->send);
    flags.examples({"kernelpad run examples/softmax-cpp --local", "kernelpad run my-task kernel.cu --gpu NVIDIA",
                    "kernelpad run my-task --gpu MI300 --mode benchmark --profile",
                    "kernelpad run my-task @7 --local --tests-first --quiet --brief",
                    "kernelpad run my-task --gpu NVIDIA --server https://kernels.example.org"});
    return [target](Console& console) { return run_and_report(*target, console); };
}

}  // namespace kernelpad
