#pragma once

#include <optional>

#include "common/base/files.hpp"
#include "common/job/result.hpp"

namespace kernelpad {

// Throws bad input unless `folder` can be written, or created. Creates nothing.
void check_records_folder(const fs::path& folder);

// Writes the job's three files and gives the path of the v3 one. A job that failed, timed nothing or was private
// writes none. The names come from the measurements, so no other job's files are replaced and a repeat adds none.
std::optional<fs::path> write_records(const Result& result, const fs::path& folder);

// Reads from the GITHUB_* variables which workflow run this process is a step of.
[[nodiscard]] WorkflowRun workflow_run_from_environment();

}  // namespace kernelpad
