#pragma once

#include <string>
#include <vector>

#include "common/base/files.hpp"
#include "common/job/config.hpp"
#include "launcher/settings/yaml.hpp"

namespace kernelpad {

// A task.yml with the files that it names. See docs/tasks.md.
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
};

// `path` is a task.yml or its folder. Throws bad input that names the file, the line and the cause.
[[nodiscard]] Task load_task(const fs::path& path);

// Returns the sources that a task.yml lists, as it spells them, without reading them. It stops at the first fault of
// the file, which is for load_task() to report.
[[nodiscard]] std::vector<fs::path> listed_sources(const fs::path& file);

[[nodiscard]] bool is_default_submission(const fs::path& path);

// Finds the one `submission.*` beside task.yml.
[[nodiscard]] fs::path default_submission(const Task& task);

[[nodiscard]] Config with_submission(const Task& task, const std::string& text);

}  // namespace kernelpad
