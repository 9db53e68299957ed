#pragma once

#include <functional>
#include <optional>
#include <string>

#include "launcher/cli/run_flags.hpp"

// How `report` and `compare` find a result that is no JSON file, and how a job gets into the history for them.
namespace kernelpad {

// --local and the flags of add_github_flags().
void add_source_flags(Flags& flags, RunFlags& target);

// What a file:// URL stands for; any other argument as it is.
[[nodiscard]] fs::path local_path_of(const std::string& argument);

// The result that `source.run` names: an entry of the history, a run, a service's job page or a run-result.zip. It
// waits for a run that is going. Nothing if the caller is to read local_path_of() it.
[[nodiscard]] std::optional<Result> find_result(const RunFlags& source, bool wants_job_id, Console& console);

// Adds the job to the history. `place` is as in HistoryEntry. A failure only gives a warning.
void remember_job(const Result& result, const std::string& place, Console& console);

// Calls `carry_out`, and remembers the job however that ends, unless its input was bad.
[[nodiscard]] Result run_and_remember(const Config& config, const std::string& place, Console& console,
                                      const std::function<Result()>& carry_out);

}  // namespace kernelpad
