#include "runner/eval/harness_fault.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "runner/eval/sandboxed_stages.hpp"
#include "runner/toolchain/python_build.hpp"

namespace kernelpad {
namespace {

constexpr int k_exit_of_loader = 127;

// The harness gave up before it had finished a case.
bool crashed_at_start(const EvalResult& run, StageKind kind) {
    const auto is_finished = [](const CaseResult& one) { return !one.status.empty() || one.mean; };
    return run.verdict == Verdict::crashed && run.run->exit_code > 0 &&
           std::ranges::none_of(case_results(run.run->result, kind), is_finished);
}

// Why the harness fails even with nothing of the submission, or "".
std::string try_harness_alone(const BuildContext& context, const Build& build, const Stage& stage) {
    // The answer is shown even of a private run, so the seed must not be the true one.
    Config config = context.config;
    if (config.seed) {
        config.seed = 1;
    }
    const BuildContext public_context{config, context.settings, context.gpus, context.sandbox};
    const Build alone{.starter = std::make_unique<Starter>(context.sandbox, build.harness_alone())};
    const EvalResult run = SandboxedStages(public_context, alone).run(stage, {}).result;
    if (!crashed_at_start(run, stage.kind) || contains(run.run->err, "kernelpad: reached the submission")) {
        return {};
    }
    return fmt::format("the task's harness fails on this machine, whatever the submission: {}",
                       run.run->err.empty() ? run.reason : last_exception(run.run->err));
}

// With this variable the loader lists the program's libraries, and runs none of its code.
std::string find_missing_library(const BuildContext& context, const Build& build, const Stage& stage) {
    const Instrumentation listing{.environment = {{"LD_TRACE_LOADED_OBJECTS", "1"}}};
    const std::string listed = SandboxedStages(context, build).run(stage, listing).result.run->out;
    for (const std::string_view line : split_lines(listed)) {
        if (constexpr std::string_view missing = " => not found"; line.ends_with(missing)) {
            return fmt::format("the library {} links, but cannot be loaded on this machine",
                               printable_line(trim(line.substr(0, line.size() - missing.size()))));
        }
    }
    return {};
}

}  // namespace

std::string find_harness_fault(const BuildContext& context, const Build& build, const Stage& stage,
                               const EvalResult& run) {
    if (!crashed_at_start(run, stage.kind)) {
        return {};
    }
    if (build.harness_alone) {
        return try_harness_alone(context, build, stage);
    }
    return build.link_alone && run.run->exit_code == k_exit_of_loader ? find_missing_library(context, build, stage)
                                                                      : "";
}

}  // namespace kernelpad
