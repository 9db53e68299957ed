#pragma once

#include <optional>
#include <string>

#include "common/job/result.hpp"
#include "launcher/cli/flags.hpp"
#include "launcher/remote/remote_job.hpp"

namespace kernelpad {

// The flags that say how to output a result, which `run`, `watch` and `report` share.
struct OutputFlags {
    std::optional<std::string> format;
    std::optional<std::string> records;
    // The records carry this commit in place of the result's own.
    std::optional<std::string> commit;
};

void add_output_flags(Flags& flags, OutputFlags& target);
// Adds --commit, for a verb whose job was sent earlier.
void add_commit_flag(Flags& flags, OutputFlags& target);

// Throws bad input now for what would fail only after the job: an unknown format or commit, or a records folder that
// cannot be written.
void check_output_flags(const OutputFlags& flags);

// Inside GitHub Actions this removes a private job's failure, since a workflow's log may be public.
void hide_secrets_in_workflow(Result& result);

// Does not throw: a full disk must not cost the user the report.
[[nodiscard]] bool try_write_records(Result result, const OutputFlags& flags, Console& console);

// Prints the report or the JSON, writes the records, and gives the verdict's exit code.
// The report ends with the links.
[[nodiscard]] ExitCode deliver_result(const Result& result, const OutputFlags& flags, Console& console,
                                      const JobLinks& links = {});

}  // namespace kernelpad
