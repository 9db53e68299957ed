#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/base/enum_names.hpp"

namespace kernelpad {

enum class Profiler { automatic, ncu, cupti, rocprofv3, torch, timeline };
enum class MetadataGroup { launch, shapes, stacks, memory, resources };

template <>
struct EnumNames<Profiler> {
    static constexpr std::string_view noun = "profiler";
    static constexpr std::array names{"auto", "ncu", "cupti", "rocprofv3", "torch", "timeline"};
};
template <>
struct EnumNames<MetadataGroup> {
    static constexpr std::string_view noun = "metadata group";
    static constexpr std::array names{"launch", "shapes", "stacks", "memory", "resources"};
};

using MetadataGroups = std::set<MetadataGroup>;

[[nodiscard]] MetadataGroups all_metadata_groups();

// Parses a comma-separated list, `all` or `none`. Throws bad input.
[[nodiscard]] MetadataGroups parse_metadata_groups(std::string_view list);

inline constexpr std::size_t k_max_trace_id_bytes = 1024;

struct ProfileOptions {
    // Adds profile runs to a benchmark or leaderboard job.
    bool after_benchmarks = false;
    // These index the config's benchmarks. An empty list means all of them.
    std::vector<std::size_t> benchmarks;
    Profiler profiler = Profiler::automatic;
    // The template may hold {uuid} and {index}.
    std::string trace_id_template = "{uuid}";
    // The first profile runs get these ids, in order. Any further run gets its id from the template.
    std::vector<std::string> trace_ids;
    MetadataGroups metadata = all_metadata_groups();
    // Whoever has the profile's link can then read the submission.
    bool includes_source = false;
};

}  // namespace kernelpad
