#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/files.hpp"
#include "common/trace/tracks.hpp"

namespace kernelpad {

struct ViewedTrace {
    fs::path path;
    // A browser shows and saves the trace under this name.
    std::string file_name;
    std::optional<std::string> id;
    std::optional<tracing::TimeRange> focus;
};

// Returns the member of a profile zip that is the trace of the run `key`, or of the only run if there is no key.
// kernelbot's combined.pftrace serves where there is no trace of ours.
[[nodiscard]] std::optional<std::string> find_trace(const std::vector<std::string>& members,
                                                    const std::optional<std::string>& key);
// Finds the trace in the same way, but if there is none, throws bad input that lists the runs.
[[nodiscard]] std::string pick_trace(const std::vector<std::string>& members, const std::optional<std::string>& key);

// Reads all of a file that someone uploaded. Throws bad input unless it is trace event JSON or begins like Perfetto's
// protobuf, plain or gzip. Returns the usual name for a file of its kind, such as "trace.json.gz".
[[nodiscard]] std::string require_trace(const fs::path& path);

// Looks at the file's start. Throws bad input if Perfetto is sure not to open it.
[[nodiscard]] ViewedTrace inspect_trace(const fs::path& path);

// Reads all of another program's JSON. If that has faults which `kernelpad trace` mends, this gives the converted
// trace, written into `folder`. Otherwise it gives the original.
[[nodiscard]] ViewedTrace mend_trace(ViewedTrace original, const fs::path& folder, std::vector<std::string>& warnings);

}  // namespace kernelpad
