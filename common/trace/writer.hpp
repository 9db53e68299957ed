#pragma once

#include <string>
#include <vector>

#include "common/job/profile_options.hpp"
#include "common/trace/summary.hpp"
#include "common/trace/trace.hpp"

namespace kernelpad::tracing {

inline constexpr std::uint64_t k_default_metadata_budget = 256 * k_mib;

struct WriteOptions {
    std::string trace_id;
    MetadataGroups metadata = all_metadata_groups();
    // The budget covers the `args` of all events, before compression.
    std::uint64_t metadata_budget = k_default_metadata_budget;
};

struct WriteReport {
    Summary summary;
    // These groups were asked for but did not fit the budget. The costliest comes first.
    std::vector<std::string> dropped_metadata;
    std::vector<std::string> warnings;
};

// Writes Chrome trace event JSON, compressed with gzip if `path` ends in .gz. The file appears whole or not at all.
[[nodiscard]] WriteReport write_trace(Trace& trace, const fs::path& path, const WriteOptions& options);

}  // namespace kernelpad::tracing
