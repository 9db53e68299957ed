#pragma once

#include <string>
#include <vector>

#include "runner/sandbox/view.hpp"
#include "runner/system/sandbox_policy.hpp"

// Root ignores the limit on processes and owns the system's files, so a runner that is root runs its commands as the
// user nobody. These functions prepare the job's files for that user.
namespace kernelpad {

// Lets the group nobody pass through the job's folder. Returns false if this process cannot run anything as that user.
[[nodiscard]] bool admit_nobody(const fs::path& job_folder);

// Returns false if that user could not read some of the view, such as a Python under /root.
[[nodiscard]] bool nobody_can_read(const View& view, const fs::path& job_folder, Isolation isolation);

// Makes the job's own part of the view readable for that user, and makes it the owner of the writable folders.
void open_job_to_nobody(const View& view, const fs::path& job_folder, const std::vector<std::string>& writable);

void give_tree_to_nobody(const fs::path& root);

}  // namespace kernelpad
