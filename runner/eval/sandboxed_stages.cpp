#include "runner/eval/sandboxed_stages.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "common/text/text.hpp"
#include "runner/eval/harness_start.hpp"
#include "runner/eval/stage_cause.hpp"
#include "runner/eval/stage_verdict.hpp"
#include "runner/sandbox/variables.hpp"
#include "runner/system/device_lease.hpp"
#include "runner/system/gpu_state.hpp"

namespace kernelpad {
namespace {

void keep_captured_files(const Box& box, const Instrumentation& instrumentation) {
    std::error_code skipped;
    for (const fs::path& file : fs::directory_iterator(box.work(), skipped)) {
        const auto is_wanted = [&](const std::string& prefix) { return file.filename().native().starts_with(prefix); };
        // A rename replaces a symlink that was planted at the destination; a copy would follow it.
        if (is_plain_file(file) && std::ranges::any_of(instrumentation.keep_prefixes, is_wanted)) {
            fs::rename(file, instrumentation.capture_folder / file.filename(), skipped);
        }
    }
}

RunResult run_result_of(const ConfinedCommand& command, const ConfinedOutcome& outcome, ResultLines lines) {
    const int code = exit_code_of(outcome.ending);
    const bool timed_out = std::holds_alternative<TimedOut>(outcome.ending);
    return {.success = code == 0 || code == k_exit_wrong_results,
            .command = shell_join(command.argv),
            .out = outcome.out,
            .err = outcome.err,
            .exit_code = code,
            .duration_seconds = timed_out ? static_cast<double>(command.timeout.count()) : outcome.seconds,
            .result = std::move(lines)};
}

}  // namespace

ConfinedCommand SandboxedStages::command_for(const Stage& stage, const Instrumentation& instrumentation) const {
    const Config& config = m_context.config;
    const fs::path cases = m_starter.program().cases_folder() / "cases.txt";
    write_file(cases, cases_file(stage.cases));

    ConfinedCommand command = m_starter.program().command;
    command.timeout = stage.timeout;
    command.argv.insert(command.argv.begin(), instrumentation.wrapper.begin(), instrumentation.wrapper.end());
    command.argv.insert(command.argv.end(), {std::string(name_of(stage.kind)), cases});
    std::ranges::copy(instrumentation.read_only, std::back_inserter(command.read_only));
    if (!instrumentation.capture_folder.empty()) {
        command.writable.push_back(instrumentation.capture_folder);
    }

    merge_variables(command.environment, instrumentation.environment);
    command.environment["POPCORN_FD"] = std::to_string(k_result_descriptor);
    if (config.seed) {
        command.environment["POPCORN_SEED"] = std::to_string(*config.seed);
    }
    if (config.multi_gpu) {
        command.environment["POPCORN_GPUS"] = std::to_string(std::max<std::size_t>(m_context.gpus.devices.size(), 1));
    }
    return command;
}

StageOutcome SandboxedStages::run(const Stage& stage, const Instrumentation& instrumentation) {
    m_starter.wait_for_imports();
    // A profile holds times too.
    std::optional<DeviceLease> lease(std::in_place, m_context.sandbox.device(),
                                     stage.kind == StageKind::test ? DeviceUse::untimed : DeviceUse::timed);
    EvalResult result{.key = stage.key,
                      .start = std::chrono::system_clock::now(),
                      .compilation = m_build.compilation,
                      .resources = m_build.resources};
    const ConfinedCommand command = command_for(stage, instrumentation);
    const Box& box = m_starter.box();

    const Gpus gpus = command.uses_gpus && instrumentation.reads_gpu_state ? m_context.gpus : Gpus();
    const bool timed = row_of(stage.kind).is_timed;
    if (stage.kind == StageKind::leaderboard && m_context.settings.device != Runtime::cpu) {
        wait_for_idle_gpus(gpus, m_context.settings.busy_timeout);
    }
    const GpuReadings before = timed ? read_settled_gpu_state(gpus) : read_gpu_state(gpus);
    // A profiler or a sanitizer must see the process start.
    const bool is_watched = stage.kind == StageKind::profile || !instrumentation.wrapper.empty();
    auto [started, parser, warning] =
        start_harness(m_starter, command, is_watched ? StartKind::cold : StartKind::warm, m_context.config.mode);
    m_was_warm = started.is_warm && !started.has_cold_workers;
    const ConfinedOutcome& outcome = started.outcome;
    const GpuReadings after = read_gpu_state(gpus);
    lease.reset();

    if (!instrumentation.capture_folder.empty() && std::holds_alternative<OverLimit>(outcome.ending)) {
        // The capture may be what broke the limit, so the runner must not go on to read it.
        remove_tree(instrumentation.capture_folder);
        fs::create_directory(instrumentation.capture_folder);
    } else if (!instrumentation.capture_folder.empty()) {
        keep_captured_files(box, instrumentation);
    }

    result.run = run_result_of(command, outcome, parser.finish());
    Judgement judgement = judge_stage(stage, outcome.ending, result.run->result);
    if (const std::string& name = started.replaced_file; !name.empty() && judgement.verdict == Verdict::passed) {
        judgement = {Verdict::invalid_result,
                     fmt::format("the task's file {} was replaced in the working folder", name)};
    } else if (judgement.verdict == Verdict::crashed && std::holds_alternative<Exited>(outcome.ending) &&
               is_disk_full(box.root())) {
        judgement = {Verdict::error, std::string(k_disk_is_full)};
    }
    // Any process that the stage left behind, such as one of Inductor's compile workers, has been killed by now.
    if (judgement.verdict == Verdict::passed && stage.kind != StageKind::profile) {
        m_starter.keep_caches();
    }
    // What the stage left would count against the disk limit of the job's other variants.
    box.clear(m_context.sandbox.mount_points(m_starter.program().command));
    result.run->passed = judgement.verdict == Verdict::passed;
    result.verdict = judgement.verdict;
    result.reason = std::move(judgement.reason);
    add_cause(result, {m_context, m_build, stage, outcome.ending, outcome.long_err, outcome.stacks});
    result.usage = outcome.usage;
    result.gpu_state = gpu_state_json(gpus, before, after);
    if (timed) {
        result.warnings = gpu_warnings(before, after);
    }
    if (!warning.empty()) {
        result.warnings.push_back(std::move(warning));
    }
    result.end = std::chrono::system_clock::now();
    return {std::move(result), outcome.start, outcome.end, parser.arrivals()};
}

}  // namespace kernelpad
