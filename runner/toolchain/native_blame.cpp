#include "runner/toolchain/native_blame.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "runner/toolchain/compiler.hpp"
#include "runner/toolchain/missing_symbols.hpp"

namespace kernelpad {
namespace {

// This source uses only what every submission may count on: the standard library, a kernel and the GPU's runtime.
constexpr const char* k_trial_source = R"(#include <vector>
#ifdef __HIP__
#include <hip/hip_runtime.h>
#endif
#if defined(__CUDACC__) || defined(__HIP__)
__global__ void kernel() {}
#endif
int main() { return 0; }
)";

// Returns why no submission could have been built, or "". A submission can make a compiler say anything, so only a
// build without it counts as evidence.
std::string find_machine_fault(const BuildContext& context, const Tool& compiler, const NativeSteps& native,
                               const BuildStep& failed) {
    if (failed.met_full_disk) {
        return std::string(k_disk_is_full);
    }
    const std::set<std::string> submission = context.submission_names();
    Config trial = context.config;
    trial.sources = {{fmt::format("kernelpad-trial.{}", name_of(context.config.lang)), k_trial_source}};
    // The flags may name the task's files.
    trial.headers.insert(trial.headers.end(), context.config.sources.begin(), context.config.sources.end());
    for (SourceFile& file : trial.headers) {
        file.text = submission.contains(file.name) ? "" : file.text;
    }
    const fs::path task = context.sandbox.job_folder() / "trial/task";
    write_task(trial, task);
    const BuildContext without{trial, context.settings, context.gpus, context.sandbox};
    const BuildStep last = NativeSteps(without, task, compiler).compile_and_link().back();
    const std::string arch = target_arch(context.config, context.gpus);
    const std::string who = fmt::format("{} {} on this machine", row_of(context.config.lang).tool, compiler.version());
    if (last.failed()) {
        return fmt::format("{} cannot build{} with the task's flags, whatever the submission: {}", who,
                           arch.empty() ? "" : " for " + arch, quote_error(last));
    }
    if (native.is_without_submission(failed)) {
        return fmt::format("{} fails at {}, which reads nothing of the submission: {}", who, failed.action,
                           quote_error(failed));
    }
    return {};
}

}  // namespace

void blame_failed_build(const BuildContext& context, const Tool& compiler, const NativeSteps& native,
                        const std::vector<BuildStep>& steps, Build& build) {
    const BuildStep& failed = *std::ranges::find_if(steps, &BuildStep::failed);
    build.verdict = std::holds_alternative<Cancelled>(failed.ending) ? Verdict::cancelled : Verdict::compile_error;
    build.reason = fmt::format("{} {} while {}", build.compiler, describe_ending(failed.ending), failed.action);
    const bool ended_itself =
        std::holds_alternative<Exited>(failed.ending) || std::holds_alternative<Signalled>(failed.ending);
    const auto is_blameless = [&](const BuildStep& step) {
        return !step.failed() || native.is_without_submission(step);
    };
    std::string fault = ended_itself ? find_machine_fault(context, compiler, native, failed) : "";
    if (fault.empty() && ended_itself && failed.is_link && native.task_is_without_submission(steps)) {
        fault = find_symbols_missing_from_task(context, native);
    }
    if (!fault.empty()) {
        build.verdict = Verdict::error;
        build.reason = std::move(fault);
    } else if (std::holds_alternative<TimedOut>(failed.ending) && std::ranges::all_of(steps, is_blameless)) {
        build.verdict = Verdict::error;
        build.reason += ", which reads nothing of the submission; raise KERNELPAD_BUILD_TIMEOUT";
    } else if (!std::holds_alternative<Exited>(failed.ending)) {
        build.compilation->err += build.reason + "\n";
    }
}

}  // namespace kernelpad
