#include "runner/check/task_checker.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "common/base/embedded.hpp"
#include "common/job/summary.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "runner/check/input_plan.hpp"
#include "runner/check/trial_findings.hpp"
#include "runner/system/cancellation.hpp"
#include "runner/system/device_lease.hpp"

namespace kernelpad {

std::span<const EmbeddedFile> check_scripts();

namespace {

constexpr std::size_t k_max_trial_bytes = 16 * k_mib;
constexpr std::size_t k_max_finding_width = 1000;

// An `error` is the task's if its harness or its compiler was started.
bool is_fault_of_task(const EvalResult& run) {
    if (run.verdict != Verdict::error) {
        return run.verdict != Verdict::no_device && run.verdict != Verdict::cancelled;
    }
    const bool was_started = (run.run && !run.run->command.empty()) || (run.compilation && run.compilation->nvcc_found);
    return was_started && run.reason != k_disk_is_full;
}

std::string describe_breakage(const Config& config, const EvalResult& run) {
    const JobFailure failure = explain_failure(run);
    const std::string_view advice =
        run.verdict == Verdict::wrong_answer ? "mend the reference or the checker, or widen the tolerance"
        : run.verdict == Verdict::timed_out  ? "raise the stage's time-out in task.yml, or make the cases smaller"
                                             : "mend the task's file that this names";
    const std::string_view cause = failure.cause.empty() ? failure.detail : failure.cause;
    return fmt::format("the task fails with {} as the submission ({}): {}; {}",
                       config.submission_name.empty() ? config.submission : config.submission_name,
                       to_lower(title_of(run.verdict)), printable_line(first_line(cause), k_max_finding_width), advice);
}

struct TrialRun {
    std::string lines;
    Ending ending;
};

TrialRun run_trials(const AuditProgram& program, std::span<const Case> cases, std::chrono::seconds timeout) {
    write_file(program.starter.program().cases_folder() / "cases.txt", cases_file(cases));
    ConfinedCommand command = program.command;
    command.timeout = timeout;
    command.environment["POPCORN_FD"] = std::to_string(k_result_descriptor);
    while (true) {
        std::string lines;
        command.read_result = [&](std::string_view bytes) { return (lines += bytes).size() < k_max_trial_bytes; };
        if (const std::optional<StartOutcome> started = program.starter.try_start(command)) {
            return {clean_utf8(lines), started->outcome.ending};
        }
    }
}

// The run has numbered its cases from `first`. Returns the number of the first that it did not finish.
std::size_t add_trial_lines(ResultLines& all, std::string_view text, std::size_t first) {
    std::size_t next = first;
    for (const std::string_view line : split_lines(text)) {
        const std::string_view key = line.substr(0, line.find(':'));
        const std::string value =
            printable_line(trim(line.substr(std::min(key.size() + 1, line.size()))), k_max_finding_width);
        const std::size_t dot = std::min(key.find('.'), key.size());
        const std::optional<std::size_t> number = parse_number<std::size_t>(key.substr(0, dot));
        all.set(number ? fmt::format("{}{}", first + *number, key.substr(dot)) : std::string(key), value);
        next += key.ends_with(".done") ? 1 : 0;
    }
    return next;
}

}  // namespace

TaskChecker::TaskChecker(const BuildContext& context, const Toolchain& toolchain)
    : m_context(context),
      m_backend(row_of(context.config.lang).is_compiled ? nullptr : make_audit_backend(context, toolchain, "checker")) {
}

void TaskChecker::check(const Build& build, Result& result) {
    const EvalResult& last = result.runs.back();
    if (last.verdict == Verdict::passed) {
        result.task_check = try_checker(build);
    } else if (is_fault_of_task(last)) {
        result.task_check = {TaskStatus::broken, {describe_breakage(m_context.config, last)}};
    }
    if (cancellation_requested()) {
        result.task_check.reset();
    } else if (result.task_check && last.verdict == Verdict::passed) {
        std::ranges::copy(result.task_check->problems, std::back_inserter(result.warnings));
    }
}

TaskCheck TaskChecker::try_checker(const Build& build) {
    const Config& config = m_context.config;
    if (config.multi_gpu) {
        return {.notes = {"the checker could not be tried, since the task needs several GPUs"}};
    }
    const std::vector<Case> cases = distinct_cases(config);
    if (m_backend) {
        m_backend->wait_until_quiet();
    }
    const DeviceLease lease(m_context.sandbox.device(), DeviceUse::untimed);
    const auto end = std::chrono::steady_clock::now() + config.test_timeout + config.ranked_timeout;
    ResultLines lines;
    // A case that ends the program costs the others nothing.
    for (std::size_t next = 0; next < cases.size() && !lines.find("obstacle") && !cancellation_requested(); ++next) {
        const auto left = std::chrono::ceil<std::chrono::seconds>(end - std::chrono::steady_clock::now());
        std::string why = "the time was up; raise ranked_timeout";
        if (left.count() > 0) {
            const std::span<const Case> rest = std::span(cases).subspan(next);
            const TrialRun run = run_trials(trial_program(build, rest), rest, left);
            if (!m_backend && run.lines.empty() && std::holds_alternative<Exited>(run.ending)) {
                lines.set("obstacle", "the task does not use kernelpad's harness");
            }
            next = add_trial_lines(lines, run.lines, next);
            why = "the trial " + describe_ending(run.ending);
        }
        lines.set(fmt::format("{}.skipped", next), why);
    }
    return judge_trials(config, cases, lines);
}

AuditProgram TaskChecker::trial_program(const Build& build, std::span<const Case> cases) {
    if (!m_backend) {
        return native_program_in_role(*build.starter, "trials");
    }
    // The script takes the referee's place, with the same settings and the same modules beside it.
    AuditProgram program = std::get<AuditPrograms>(m_backend->programs(build, cases)).referee;
    const EmbeddedFile& script = check_scripts().front();
    std::string& path = program.command.argv.at(1);
    path = fs::path(path).replace_filename(script.name);
    write_file(path, script.bytes);
    program.starter.restart_fork_server();
    return program;
}

}  // namespace kernelpad
