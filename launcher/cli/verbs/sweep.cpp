#include "launcher/task/sweep.hpp"

#include "launcher/cli/job_sender.hpp"
#include "launcher/cli/replay.hpp"
#include "launcher/cli/result_output.hpp"
#include "launcher/cli/shared_flags.hpp"
#include "launcher/cli/verbs.hpp"

namespace kernelpad {
namespace {

struct SweepFlags {
    std::string task;
    std::vector<std::string> files;
    std::vector<std::string> choices;
    JobRequest job;
    RoundFlags rounds;
    OutputFlags output;
    SendFlags send;
};

ExitCode run_sweep(const SweepFlags& flags, Console& console) {
    check_output_flags(flags.output);
    const JobSender sender(flags.send, flags.output.records.has_value(), console);
    JobRequest request = flags.job;
    request.task = flags.task;
    request.submission = flags.files.front();
    request.mode = name_of(Mode::benchmark);
    // The first file picks the GPU for all.
    PreparedJob prepared = sender.prepare(request);
    request.gpu = prepared.gpu ? std::optional(prepared.gpu->name) : std::nullopt;

    std::vector<SweptFile> files;
    for (const std::string& file : flags.files) {
        request.submission = file;
        files.push_back({file, prepare_with_history(request, sender.gpus(), [](auto /*told_already*/) {}).config});
    }
    prepared.config.variants = sweep_variants(prepared.config, files, flags.choices);
    prepared.config.rounds = rounds_from(flags.rounds, Rounds().max);
    validate(prepared.config);
    const auto [result, links] = sender.send(prepared);
    return deliver_result(result, flags.output, console, links);
}

}  // namespace

Action verbs::sweep(Flags& flags) {
    const auto target = std::make_shared<SweepFlags>();
    flags.argument("TASK", target->task, "A task.yml, its folder, or a KernelBench problem");
    flags.argument("FILE", target->files, "The kernels to try: files, or entries like @7");
    flags.option("-D,--define", "NAME=A,B", target->choices,
                 "Try each value of this macro, or for Python, environment variable; repeatable. "
                 "A comma in brackets, or written as \\, is part of its value");
    add_round_flags(flags, target->rounds, "How often each variant is timed; by default 11");
    add_baseline_flag(flags, target->job);
    add_benchmark_flag(flags, target->job);
    add_target_flags(flags, target->job);
    add_output_flags(flags, target->output);
    add_send_flags(flags, target->send);
    flags.examples({"kernelpad sweep my-task naive.cu tiled.cu --gpu NVIDIA",
                    "kernelpad sweep my-task tiled.cu -D TILE=16,32,64 -D UNROLL=1,4 --local",
                    "kernelpad sweep my-task tiled.cu -D 'SHAPE=Tile<8,4>,Tile<2,16>' --local"});
    return [target](Console& console) { return run_sweep(*target, console); };
}

}  // namespace kernelpad
