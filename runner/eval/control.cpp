#include "runner/eval/control.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "runner/eval/sandboxed_stages.hpp"
#include "runner/eval/stage_verdict.hpp"
#include "runner/toolchain/python_build.hpp"
#include "runner/toolchain/stand_in.hpp"

namespace kernelpad {
namespace {

constexpr int k_exit_of_loader = 127;
// A mean further above the best time shows a disturbance, which must not count against a submission.
constexpr double k_most_mean_to_best = 1.25;

// What the control says is shown even of a private run, so it must not know the true seed.
Config with_public_seed(Config config) {
    if (config.seed) {
        config.seed = 1;
    }
    return config;
}

std::size_t finished_cases(const EvalResult& run, StageKind kind) {
    const auto is_finished = [](const CaseResult& one) { return one.status == "pass" || one.mean; };
    const std::vector<CaseResult> cases = case_results(run.run->result, kind);
    // A case that failed is finished too, unless it is the one that ended the harness.
    return cases.empty() ? 0 : cases.size() - (is_finished(cases.back()) ? 0 : 1);
}

std::string harness_failure(const EvalResult& alone) {
    return "the task's own code fails, whatever the submission: " +
           (alone.run->err.empty() ? alone.reason : last_exception(alone.run->err));
}

void fail(EvalResult& run, Verdict verdict, std::string reason) {
    run.verdict = verdict;
    run.reason = std::move(reason);
    run.run->passed = false;
}

std::vector<double> undisturbed_means(const Stage& stage, const std::optional<EvalResult>& alone) {
    if (!alone || alone->verdict != Verdict::passed || as_reported(stage, alone->run->result).cases != stage.cases) {
        return {};
    }
    std::vector<double> means;
    for (const CaseResult& one : case_results(alone->run->result, stage.kind)) {
        means.push_back(std::min(one.mean.value(), k_most_mean_to_best * one.best.value_or(HUGE_VAL)));
    }
    return means;
}

}  // namespace

Environment variables_for(Delay delay, const Config& config) {
    const PythonFunction kernel = kernel_function(config);
    // The built-in harnesses stop after that many milliseconds. A few calls are enough to show a delay.
    return {{"KERNELPAD_ROUND_MS", "30"},
            {"KERNELPAD_DELAY", fmt::format("{}.{} {} {:.0f}", kernel.module, kernel.name,
                                            delay.is_on_device ? "device" : "host", delay.ns)}};
}

Control::Control(const BuildContext& context, const Toolchain& toolchain, const Build& build)
    : m_toolchain(toolchain),
      m_build(build),
      m_public_config(with_public_seed(context.config)),
      m_context{m_public_config, context.settings, context.gpus, context.sandbox} {}

void Control::review(const Stage& stage, EvalResult& run) {
    if (run.verdict == Verdict::crashed) {
        if (std::string cause = find_cause_of_crash(stage, run); !cause.empty()) {
            fail(run, Verdict::error, std::move(cause));
        }
    } else if (run.verdict == Verdict::passed) {
        if (const Stage reported = as_reported(stage, run.run->result); reported.cases.size() < stage.cases.size()) {
            review_partial_report(stage, reported, run);
        }
    }
}

std::string Control::find_cause_of_crash(const Stage& stage, const EvalResult& run) {
    const std::size_t finished = finished_cases(run, stage.kind);
    if (finished >= stage.cases.size() || (!is_python() && run.run->exit_code <= 0)) {
        return {};
    }
    if (!is_python() && run.run->exit_code == k_exit_of_loader) {
        return find_missing_library(stage);
    }

    // Most crashes are the submission's, and one call in the case that crashed is enough to show that.
    Stage rest = stage;
    rest.cases.erase(rest.cases.begin(), rest.cases.begin() + static_cast<std::ptrdiff_t>(finished));
    // A ranked stage draws a fresh input for each call, though, and the task may fail on only a few of those.
    const bool draws_inputs = stage.kind == StageKind::leaderboard;
    rest.cases.resize(draws_inputs ? 1 : rest.cases.size());
    std::optional<EvalResult> alone = run_alone(rest, draws_inputs ? Extent::whole_stage : Extent::one_call);
    // A Python harness may fail only for want of the cases before. A native one cannot get through them alone.
    if (alone && failed_by_itself(*alone) && finished > 0 && is_python()) {
        alone = run_alone(stage, Extent::whole_stage);
    }
    // A native harness may have read a variable of the submission's, and then fails in a way of its own.
    const bool is_same = alone && (is_python() || alone->run->exit_code == run.run->exit_code);
    return is_same && failed_by_itself(*alone) ? harness_failure(*alone) : "";
}

// With this variable the loader lists the program's libraries, and runs none of its code.
std::string Control::find_missing_library(const Stage& stage) const {
    const Instrumentation listing{.environment = {{"LD_TRACE_LOADED_OBJECTS", "1"}}};
    const std::string listed = SandboxedStages(m_context, m_build).run(stage, listing).result.run->out;
    for (const std::string_view line : split_lines(listed)) {
        if (constexpr std::string_view missing = " => not found"; line.ends_with(missing)) {
            return fmt::format("the library {} links, but cannot be loaded on this machine",
                               printable_line(trim(line.substr(0, line.size() - missing.size()))));
        }
    }
    return {};
}

void Control::review_partial_report(const Stage& stage, const Stage& reported, EvalResult& run) {
    std::vector<Case>& expected = m_reported_alone[stage.kind];
    if (expected.empty()) {
        const std::optional<EvalResult> alone = run_alone(stage, Extent::whole_stage);
        const std::optional<std::size_t> count = alone ? reported_count(stage, alone->run->result) : std::nullopt;
        if (alone && alone->verdict == Verdict::passed) {
            expected = as_reported(stage, alone->run->result).cases;
        } else if (alone && failed_by_itself(*alone) && count != stage.cases.size()) {
            fail(run, Verdict::error, harness_failure(*alone));
            return;
        } else if (count && count < stage.cases.size()) {
            fail(run, Verdict::error,
                 fmt::format("the task's harness reports {} of its {} cases, and cannot be run without a submission to "
                             "show which; list only those in task.yml, or use `ranking_by: last`",
                             *count, stage.cases.size()));
            return;
        } else {
            expected = stage.cases;
        }
    }
    if (!std::ranges::is_permutation(reported.cases, expected)) {
        const auto is_dropped = [&](const Case& one) {
            return std::ranges::count(reported.cases, one) < std::ranges::count(expected, one);
        };
        const auto dropped = std::ranges::find_if(expected, is_dropped);
        fail(run, Verdict::invalid_result,
             dropped != expected.end() ? fmt::format("the case ({}) is missing from the report", case_line(*dropped))
                                       : "the report has a case that the harness alone does not report");
    }
}

bool Control::rejects_reference(const Stage& stage) {
    const std::optional<EvalResult> alone = is_python() ? run_alone(stage, Extent::one_call) : std::nullopt;
    return alone && (alone->verdict == Verdict::wrong_answer || failed_by_itself(*alone) ||
                     contains(alone->run->err, "kernelpad: the reference takes other arguments"));
}

std::vector<double> Control::time_reference(const Stage& stage) {
    return undisturbed_means(stage, is_python() ? run_alone(stage, Extent::whole_stage) : std::nullopt);
}

std::optional<double> Control::time_delayed(const Stage& stage, Delay delay) {
    const std::vector<double> means =
        undisturbed_means(stage, run_alone(stage, Extent::whole_stage, variables_for(delay, m_public_config)));
    return means.empty() ? std::nullopt : std::optional(means.front());
}

std::optional<EvalResult> Control::run_alone(const Stage& stage, Extent extent, Environment variables) {
    if (!m_alone) {
        m_alone = Build{.starter = make_starter()};
    }
    if (!m_alone->starter) {
        return std::nullopt;
    }
    const PythonFunction reference = reference_function(m_public_config);
    variables.insert({
        {"KERNELPAD_STAND_IN_KERNEL", kernel_function(m_public_config).name},
        {"KERNELPAD_STAND_IN_REFERENCE", reference.module + "." + reference.name},
        {"KERNELPAD_STAND_IN_CALLS", extent == Extent::one_call ? "1" : "inf"},
        {"KERNELPAD_TASK_ONLY", "1"},
    });
    return SandboxedStages(m_context, *m_alone).run(stage, {.environment = std::move(variables)}).result;
}

std::unique_ptr<ProgramStarter> Control::make_starter() const {
    if (const auto* python = std::get_if<PythonInstall>(&m_toolchain)) {
        if (m_context.submission_names().empty()) {
            return nullptr;
        }
        // It starts cold, since the stand-in ends a stage by a signal, after which a warm start would be repeated.
        return std::make_unique<ProgramStarter>(
            m_context.sandbox, program_with_stand_in(m_context, *python, "control", python_script("no_submission.py")));
    }
    // Data cannot be run, so the first call of the submission ends the harness with a signal. A sanitizer would catch
    // that signal and exit as it does for a finding.
    const std::set<std::string> symbols = submission_symbols(m_context, m_build);
    std::optional<HarnessProgram> program =
        symbols.empty() || m_public_config.sanitize
            ? std::nullopt
            : link_with_stand_in(m_context, m_build, "control", symbols, "__bss_start");
    return program ? std::make_unique<ProgramStarter>(m_context.sandbox, *std::move(program)) : nullptr;
}

bool Control::failed_by_itself(const EvalResult& alone) const {
    const bool reached_stand_in =
        is_python() ? contains(alone.run->err, "kernelpad: reached the submission") : alone.run->exit_code <= 0;
    return alone.verdict == Verdict::crashed && !reached_stand_in;
}

}  // namespace kernelpad
