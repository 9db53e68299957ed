#pragma once

#include <optional>
#include <vector>

#include "launcher/task/revision_tree.hpp"

// These functions find a task in the base, which is the revision that a gate compares with. Paths are relative to the
// root of the checkout.
namespace kernelpad {

// Tells whether a file of this name makes its folder a task.
[[nodiscard]] bool is_task_file(const fs::path& path);

// Writes the task's file, the files that it lists and, if that is wanted, each submission.* beside it. Returns their
// full paths. A file that the base lacks is not written, and a task that is not valid may list none.
std::vector<fs::path> write_base_task(RevisionTree& base, const fs::path& task, bool wants_submission);

// Returns the file that `task` was in the base, if the task has been moved or renamed since. `deleted` holds the files
// that only the base has.
[[nodiscard]] std::optional<fs::path> find_renamed_task(RevisionTree& base, const fs::path& task,
                                                        const std::vector<fs::path>& deleted);

}  // namespace kernelpad
