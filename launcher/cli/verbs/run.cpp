#include "launcher/cli/job_sender.hpp"
#include "launcher/cli/result_output.hpp"
#include "launcher/cli/shared_flags.hpp"
#include "launcher/cli/verbs.hpp"

namespace kernelpad {
namespace {

struct RunVerbFlags {
    JobRequest job;
    OutputFlags output;
    SendFlags send;
};

ExitCode run_and_report(const RunVerbFlags& flags, Console& console) {
    const JobSender sender(flags.send, flags.output.records.has_value(), console);
    const PreparedJob prepared = sender.prepare(flags.job);
    check_output_flags(flags.output);
    auto [result, page_url] = sender.send(prepared);
    hide_secrets_in_workflow(result);
    return deliver_result(result, flags.output, console, page_url);
}

}  // namespace

Action verbs::run(Flags& flags) {
    const auto target = std::make_shared<RunVerbFlags>();
    add_job_flags(flags, target->job);
    add_output_flags(flags, target->output);
    add_send_flags(flags, target->send);
    flags.examples({"kernelpad run examples/softmax-cpp --local", "kernelpad run my-task kernel.cu --gpu NVIDIA",
                    "kernelpad run my-task --gpu MI300 --mode benchmark --profile",
                    "kernelpad run my-task --gpu NVIDIA --server https://kernels.example.org"});
    return [target](Console& console) { return run_and_report(*target, console); };
}

}  // namespace kernelpad
