#pragma once

#include <optional>
#include <string>

#include "launcher/cli/run_flags.hpp"

// `report` and `compare` use this to find a result that is not in a JSON file.
namespace kernelpad {

// Adds --local and the flags of add_github_flags().
void add_source_flags(Flags& flags, RunFlags& target);

// Returns the path of a file:// URL, and any other argument as it is.
[[nodiscard]] fs::path local_path_of(const std::string& argument);

// Returns the result that `source.run` names: an entry of the history, a run, a service's job page or a run-result.zip.
// It waits for a run that is going. For any other argument it returns nothing, and the caller reads that as a file.
[[nodiscard]] std::optional<Result> find_result(const RunFlags& source, bool wants_job_id, Console& console);

}  // namespace kernelpad
