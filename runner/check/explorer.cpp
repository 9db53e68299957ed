#include "runner/check/explorer.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "common/job/stages.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "runner/check/input_search.hpp"
#include "runner/system/cancellation.hpp"
#include "runner/system/device_lease.hpp"

namespace kernelpad {
namespace {

constexpr std::size_t k_max_reason_in_warning = 200;

// The referee then makes each input as the harness's test stage would, in a job with the seed on that case's line.
void give_job_seeds(AuditProgram& referee, std::span<const PlannedInput> inputs) {
    std::string lines;
    for (const PlannedInput& input : inputs) {
        lines += input.job_seed ? fmt::format("{}\n", *input.job_seed) : "\n";
    }
    const fs::path file = referee.starter.program().cases_folder() / "job_seeds.txt";
    write_file(file, lines);
    referee.command.environment["KERNELPAD_JOB_SEEDS"] = file;
}

std::string how_to_replay(const FailedInput& input) {
    return fmt::format("to replay it, {}add this line to `tests` in task.yml: {}",
                       input.seed ? fmt::format("run with --seed {} and ", *input.seed) : "", input.replay);
}

// The failure becomes one more test, since kernelbot reads nothing but the harness's lines.
void fail_tests(EvalResult& tests, const FailedInput& input) {
    const std::size_t index = tests.cases().size();
    tests.verdict = Verdict::wrong_answer;
    tests.reason = fmt::format("the case ({}) fails on a fresh input; {}", input.spec, how_to_replay(input));
    tests.run->passed = false;
    tests.run->exit_code = k_exit_wrong_results;
    ResultLines& lines = tests.run->result;
    lines.set("test-count", std::to_string(index + 1));
    lines.set(fmt::format("test.{}.spec", index), input.spec);
    lines.set(fmt::format("test.{}.status", index), "fail");
    lines.set(fmt::format("test.{}.error", index), fmt::format("{}\n{}", input.reason, how_to_replay(input)));
    lines.set("check", "fail");
}

std::vector<std::string> warnings_of(const Exploration& found) {
    std::vector<std::string> warnings;
    for (const FailedInput& input : found.failures) {
        if (input.is_mixed) {
            warnings.push_back(
                fmt::format("the submission fails on a mixed case ({}), which the reference passes: {}; {}", input.spec,
                            printable_line(first_line(input.reason), k_max_reason_in_warning), how_to_replay(input)));
        }
    }
    if (!found.shortfall.empty()) {
        warnings.push_back(fmt::format("only {} of {} further inputs were checked: {}", found.checked, found.requested,
                                       found.shortfall));
    }
    return warnings;
}

// A submission chooses where it fails, and could spell the secret seed with that choice.
std::vector<std::string> private_warnings_of(const Exploration& found) {
    if (std::ranges::any_of(found.failures, &FailedInput::is_mixed)) {
        return {"the submission fails on a mixed case; a job that is not private shows which"};
    }
    return std::vector<std::string>(found.shortfall.empty() ? 0 : 1, "not all further inputs were checked");
}

}  // namespace

Explorer::Explorer(const BuildContext& context, const Toolchain& toolchain)
    : m_context(context), m_backend(make_audit_backend(context, toolchain, "explorer")) {}

void Explorer::explore(const ExploredJob& job, EvalResult& tests, Result& result) {
    Exploration found = search(job);
    found.requested = inputs_to_explore(m_context.config);
    // The timed stages get the memory back, and a warm start even if a mixed case has crashed the submission.
    m_backend.reset();
    job.build.starter->restart_fork_server();
    if (cancellation_requested()) {
        return;
    }
    if (!found.failures.empty() && !found.failures.front().is_mixed) {
        fail_tests(tests, found.failures.front());
    }
    const bool is_private = m_context.config.mode == Mode::private_;
    std::ranges::move(is_private ? private_warnings_of(found) : warnings_of(found),
                      std::back_inserter(result.warnings));
    result.exploration = is_private ? Exploration{found.requested} : std::move(found);
}

Exploration Explorer::search(const ExploredJob& job) const {
    const Config& config = m_context.config;
    if (!m_backend) {
        return {.shortfall = "a task for several GPUs cannot be explored"};
    }
    // An input gives away the seed that it was made from, so a private job's must play no part.
    const std::optional<std::int64_t> job_seed = config.mode == Mode::private_ ? 1 : config.seed;
    std::mt19937_64 random(std::random_device{}());
    const std::vector<PlannedInput> inputs =
        plan_inputs(distinct_cases(config), inputs_to_explore(config), job_seed, random);
    std::vector<Case> cases;
    std::ranges::transform(inputs, std::back_inserter(cases), &PlannedInput::parameters);

    std::variant<AuditPrograms, std::string> made = m_backend->programs(job.build, cases);
    if (const auto* obstacle = std::get_if<std::string>(&made)) {
        return {.shortfall = *obstacle};
    }
    auto& programs = std::get<AuditPrograms>(made);
    give_job_seeds(programs.referee, inputs);
    const SearchLimits limits{
        .total = exploration_time(config),
        .step = config.test_timeout,
        .submission_margin = k_audit_margin + std::chrono::ceil<std::chrono::seconds>(3 * job.time)};
    // Waiting for the device between two sessions would use up the time for exploring.
    m_backend->wait_until_quiet();
    const DeviceLease lease(m_context.sandbox.device(), DeviceUse::untimed);
    Exploration found = search_inputs(inputs, limits, [&](const SessionLimits& own) {
        for (ProgramStarter* starter : {&programs.referee.starter, &programs.player.starter}) {
            starter->restart_fork_server();
            starter->wait_for_imports();
        }
        return std::make_unique<SandboxedSession>(m_context, programs, cases, own);
    });
    if (!found.failures.empty() && !cancellation_requested() && job.has_other_convention()) {
        return {.shortfall =
                    "the harness does not take the task's reference for a kernel, so it is not known how to call one; "
                    "name the functions under `audit` in task.yml"};
    }
    // A service never shows a job's seed, and the same job needs none to replay an input.
    for (FailedInput& failure : found.failures) {
        if (failure.seed == config.seed && config.mode != Mode::private_) {
            failure.seed.reset();
        }
    }
    return found;
}

}  // namespace kernelpad
