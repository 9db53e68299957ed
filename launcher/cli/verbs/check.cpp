#include <algorithm>
#include <memory>

#include <fmt/core.h>

#include "common/job/baseline.hpp"
#include "common/job/summary.hpp"
#include "common/json/keys.hpp"
#include "common/text/utf8.hpp"
#include "launcher/cli/job_sender.hpp"
#include "launcher/cli/output_format.hpp"
#include "launcher/cli/shared_flags.hpp"
#include "launcher/cli/verbs.hpp"
#include "launcher/results/task_check_report.hpp"
#include "launcher/task/python_syntax.hpp"
#include "launcher/task/task.hpp"
#include "launcher/task/task_lint.hpp"

namespace kernelpad {
namespace {

struct CheckFlags {
    std::vector<std::string> paths;
    bool run = false;
    JobRequest job;
    SendFlags send;
};

std::string describe_cases(std::string_view title, const std::vector<Case>& cases) {
    std::string text = fmt::format("  {}:{}\n", title, cases.empty() ? " none" : "");
    for (std::size_t index = 0; index < cases.size(); ++index) {
        text += fmt::format("  {:>3}  {}\n", index, case_line(cases[index]));
    }
    return text;
}

std::string describe_task(const Task& task) {
    const Config& config = task.config;
    return printable(fmt::format("{}: valid ({}, {} files, ranked by {})\n", task.file.string(), name_of(config.lang),
                                 config.sources.size() + config.headers.size(), name_of(config.ranking_by)) +
                     describe_cases("tests", config.tests) + describe_cases("benchmarks", config.benchmarks));
}

json::object valid_task_json(const std::string& path, const Task& task) {
    return {
        {"path", path},
        {"valid", true},
        {"name", task.config.task_name},
        {"lang", name_of(task.config.lang)},
        {"tests", json_array(task.config.tests, case_line)},
        {"benchmarks", json_array(task.config.benchmarks, case_line)},
        {"warnings", json_array(task.warnings)},
    };
}

void report_error(const Error& error, json::object& entry, Console& console) {
    console.error(error);
    entry["error"] = error.what();
    entry["hint"] = error.hint();
}

// Only a Python task has a reference that can be submitted. Any other is run with the submission.* beside it.
PreparedJob prepare_check(const Task& task, JobRequest request, const JobSender& sender) {
    request.task = task.file;
    request.mode = task.config.benchmarks.empty() ? "test" : "benchmark";
    request.tests_first = !task.config.benchmarks.empty() && !task.config.tests.empty();
    request.submission_text = reference_as_submission(task.config);
    if (!request.submission_text) {
        try {
            request.submission = default_submission(task);
        } catch (const Error& error) {
            const std::string missing =
                row_of(task.config.lang).is_compiled ? "reference" : task.config.audit.reference;
            throw bad_input(error.what(),
                            fmt::format("the task has no {} to submit, so put a right submission there", missing));
        }
    }
    PreparedJob job = sender.prepare(request);
    job.config.checks_task = true;
    if (request.submission_text) {
        job.config.submission_name = job.config.audit.reference;
    }
    return job;
}

ExitCode run_check(const Task& task, const CheckFlags& flags, const JobSender& sender, json::object& entry,
                   Console& console) {
    const Result result = sender.send(prepare_check(task, flags.job, sender)).result;
    if (!result.task_check) {
        throw Error(result.verdict == Verdict::cancelled ? ErrorKind::cancelled : ErrorKind::failed,
                    fmt::format("{} could not be run: {}", task.file.string(), summarize(result).failures.at(0).cause),
                    result.hint);
    }
    entry["task_check"] = write_keys(*result.task_check);
    if (!console.wants_json()) {
        print_document(describe_task_check(task.file.native(), result), OutputFormat::text, console);
    }
    const TaskStatus status = result.task_check->status;
    return status == TaskStatus::blind || status == TaskStatus::broken ? ExitCode::submission_failed : ExitCode::passed;
}

ExitCode check_task(const std::string& path, const CheckFlags& flags, const std::optional<JobSender>& sender,
                    json::object& entry, Console& console) {
    entry = {{"path", path}, {"valid", false}};
    Task task = load_task(path, flags.job.sizes);
    std::vector<std::string> lints = lint_task(task);
    try {
        std::ranges::move(check_python_syntax(task), std::back_inserter(lints));
    } catch (const Error& error) {
        if (!sender || error.kind() != ErrorKind::bad_input) {
            throw;
        }
        report_error(error, entry, console);
        entry["task_check"] = write_keys(TaskCheck{TaskStatus::broken, {error.what()}});
        return ExitCode::submission_failed;
    }
    std::ranges::copy(lints, std::back_inserter(task.warnings));
    entry = valid_task_json(path, task);
    if (sender) {
        // Preparing the job shows the task's other warnings.
        console.warn(lints);
        return run_check(task, flags, *sender, entry, console);
    }
    if (!console.wants_json()) {
        console.print(describe_task(task));
        console.warn(task.warnings);
    }
    return ExitCode::passed;
}

// Continues after a bad task, so that one pass shows them all. The greatest of their exit codes is the verb's.
ExitCode check_tasks(const CheckFlags& flags, Console& console) {
    if (!flags.run && (flags.job.local || flags.job.gpu || flags.send.server)) {
        throw bad_input("--local, --gpu and --server say where to run the task", "add --run");
    }
    std::optional<JobSender> sender;
    if (flags.run) {
        sender.emplace(flags.send, false, console);
    }
    json::array tasks;
    ExitCode code = ExitCode::passed;
    for (const std::string& path : flags.paths) {
        json::object entry;
        try {
            code = std::max(code, check_task(path, flags, sender, entry, console));
        } catch (const Error& error) {
            if (error.is_cancellation() || error.kind() == ErrorKind::detached) {
                throw;
            }
            report_error(error, entry, console);
            code =
                std::max(code, error.kind() == ErrorKind::bad_input ? ExitCode::bad_input : ExitCode::not_carried_out);
        }
        tasks.push_back(std::move(entry));
    }
    if (console.wants_json()) {
        console.print_json(json::object{{"tasks", std::move(tasks)}});
    }
    return code;
}

}  // namespace

Action verbs::check(Flags& flags) {
    const auto target = std::make_shared<CheckFlags>();
    flags.argument("TASK", target->paths, "task.yml files, their folders, or KernelBench problems");
    flags.flag("--run", target->run, "Run the reference as the submission, and try the checker with wrong outputs");
    add_target_flags(flags, target->job);
    add_define_flag(flags, target->job);
    add_send_flags(flags, target->send);
    flags.examples({"kernelpad check examples/*/task.yml", "kernelpad check --run my-task --local"});
    return [target](Console& console) { return check_tasks(*target, console); };
}

}  // namespace kernelpad
