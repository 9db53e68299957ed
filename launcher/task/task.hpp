#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/base/files.hpp"
#include "common/job/config.hpp"
#include "launcher/settings/yaml.hpp"

namespace kernelpad {

// A task.yml with the files that it names, or a KernelBench problem. See docs/tasks.md.
struct Task {
    fs::path file;
    YamlNode document;
    std::vector<std::string> gpus;
    // The config is complete except for the mode and the submission's text.
    Config config;
    // These are the paths of the files that task.yml lists, without the submission.
    std::vector<fs::path> source_files;
    // These files get the submission's text. Usually there is one.
    std::vector<std::string> submission_names;
    // These name what the file says but the job will not get, such as the first value of a duplicate key.
    std::vector<std::string> warnings;
    // This is the text of the task's file if that is a KernelBench problem. The document is then an empty map.
    std::optional<std::string> kernelbench_problem;
};

// `path` is a task.yml, its folder or a KernelBench problem. Only the last may be given `sizes`, each as NAME=VALUE.
// Throws bad input that names the file, the line and the cause.
[[nodiscard]] Task load_task(const fs::path& path, std::span<const std::string> sizes = {});

// Adds the built-in Python harness to the config's sources, as its main file.
void add_built_in_harness(Config& config);

// Returns the sources that a task.yml lists, as it spells them, without reading them. It stops at the first fault of
// the file, which is for load_task() to report.
[[nodiscard]] std::vector<fs::path> listed_sources(const fs::path& file);

[[nodiscard]] bool is_default_submission(const fs::path& path);

// Finds the one `submission.*` beside the task's file. A KernelBench problem that has a ModelNew is its own.
[[nodiscard]] fs::path default_submission(const Task& task);

// Returns the text that a job gets for a submission or a baseline.
[[nodiscard]] std::string text_as_submission(const Task& task, const std::string& text);

[[nodiscard]] Config with_submission(const Task& task, const std::string& text);

}  // namespace kernelpad
