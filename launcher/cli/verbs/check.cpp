#include <algorithm>
#include <memory>

#include <fmt/core.h>

#include "common/text/utf8.hpp"
#include "launcher/cli/verbs.hpp"
#include "launcher/task/task.hpp"
#include "launcher/task/task_lint.hpp"

namespace kernelpad {
namespace {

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

// Continues after a bad task, so that one pass shows them all.
ExitCode check_tasks(const std::vector<std::string>& paths, Console& console) {
    json::array tasks;
    ExitCode code = ExitCode::passed;
    for (const std::string& path : paths) {
        std::optional<Task> task;
        try {
            task = load_task(path);
        } catch (const Error& error) {
            console.error(error);
            tasks.push_back(
                json::object{{"path", path}, {"valid", false}, {"error", error.what()}, {"hint", error.hint()}});
            code = ExitCode::bad_input;
            continue;
        }
        std::ranges::move(lint_task(*task), std::back_inserter(task->warnings));
        tasks.push_back(valid_task_json(path, *task));
        if (!console.wants_json()) {
            console.print(describe_task(*task));
            console.warn(task->warnings);
        }
    }
    if (console.wants_json()) {
        console.print_json(json::object{{"tasks", std::move(tasks)}});
    }
    return code;
}

}  // namespace

Action verbs::check(Flags& flags) {
    const auto paths = std::make_shared<std::vector<std::string>>();
    flags.argument("TASK", *paths, "task.yml files or their folders");
    flags.examples({"kernelpad check examples/*/task.yml"});
    return [paths](Console& console) { return check_tasks(*paths, console); };
}

}  // namespace kernelpad
