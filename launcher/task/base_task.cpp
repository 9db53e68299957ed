#include "launcher/task/base_task.hpp"

#include <algorithm>
#include <set>

#include "common/base/limits.hpp"
#include "common/text/text.hpp"
#include "launcher/task/task.hpp"

namespace kernelpad {
namespace {

// Git also takes two files for one that was renamed if half of their content is the same.
constexpr double k_least_rename_similarity = 0.5;

std::set<std::string> distinct_lines(const std::vector<fs::path>& files) {
    std::set<std::string> lines;
    for (const fs::path& file : files) {
        std::error_code missing;
        const bool is_readable = fs::is_regular_file(file, missing) && fs::file_size(file) <= k_max_config_bytes;
        const std::string text = is_readable ? read_file(file, k_max_config_bytes) : "";
        for (const std::string_view line : split_lines(text)) {
            lines.emplace(trim(line));
        }
    }
    lines.erase("");
    return lines;
}

// Returns the share of their lines that two sets of files have in common, from 0 to 1.
double similarity(const std::vector<fs::path>& before, const std::vector<fs::path>& after) {
    const std::set<std::string> old_lines = distinct_lines(before);
    const std::set<std::string> new_lines = distinct_lines(after);
    const auto shared = std::ranges::count_if(old_lines, [&](const auto& line) { return new_lines.contains(line); });
    return shared == 0 ? 0 : 2 * static_cast<double>(shared) / static_cast<double>(old_lines.size() + new_lines.size());
}

std::vector<fs::path> working_files_of(const fs::path& task) {
    std::vector<fs::path> files{task};
    for (const fs::path& source : listed_sources(task)) {
        files.push_back(task.parent_path() / source);
    }
    std::ranges::copy_if(fs::directory_iterator(task.parent_path()), std::back_inserter(files), is_default_submission);
    return files;
}

}  // namespace

bool is_task_file(const fs::path& path) {
    return path.filename() == "task.yml" || path.filename() == "task.yaml";
}

std::vector<fs::path> write_base_task(RevisionTree& base, const fs::path& task, bool wants_submission) {
    std::vector<fs::path> files{base.write(task)};
    for (const fs::path& source : listed_sources(files.front())) {
        files.push_back(base.write(task.parent_path() / source));
    }
    for (const fs::path& name : base.names_in(task.parent_path())) {
        if (wants_submission && is_default_submission(name)) {
            files.push_back(base.write(task.parent_path() / name));
        }
    }
    return files;
}

// Git's own detection of renames misses a move that is not staged, and cannot tell apart tasks with equal task.yml
// files.
std::optional<fs::path> find_renamed_task(RevisionTree& base, const fs::path& task,
                                          const std::vector<fs::path>& deleted) {
    const fs::path working = base.checkout() / task;
    std::optional<fs::path> best;
    std::tuple<bool, bool, double> best_score;
    for (const fs::path& old : deleted) {
        const bool has_same_folder = old.parent_path() == task.parent_path();
        const bool is_yaml = old.extension() == ".yml" || old.extension() == ".yaml";
        if (!is_task_file(old) && old.filename() != task.filename() && !(has_same_folder && is_yaml)) {
            continue;
        }
        const bool has_same_name = is_task_file(old) && old.parent_path().filename() == task.parent_path().filename();
        if (!has_same_name && similarity({base.write(old)}, {working}) < k_least_rename_similarity) {
            continue;
        }
        const std::tuple score{has_same_folder, has_same_name,
                               similarity(write_base_task(base, old, true), working_files_of(working))};
        if (!best || score > best_score) {
            best = old;
            best_score = score;
        }
    }
    return best;
}

}  // namespace kernelpad
