#pragma once

#include <array>
#include <string_view>

#include "common/base/enum_names.hpp"

namespace kernelpad {

enum class StageKind { compile, test, benchmark, leaderboard, profile };

struct StageKindRow {
    // The stage's key in `runs`, and the harness's first argument.
    const char* name;
    // The stage's heading in a report.
    const char* title;
    // What the keys of its result lines begin with.
    const char* case_prefix;
    // Whether the harness times the kernel.
    bool is_timed;
    // How often the harness may be started.
    int max_starts;
};

// The rows are in the order of the enumerators. A profile has several starts, because some profilers cannot run
// together.
inline constexpr std::array k_stage_kinds{
    StageKindRow{"compile", "Build", "test", false, 0},
    StageKindRow{"test", "Tests", "test", false, 1},
    StageKindRow{"benchmark", "Benchmarks", "benchmark", true, 1},
    StageKindRow{"leaderboard", "Ranked benchmarks", "benchmark", true, 1},
    StageKindRow{"profile", "Profile", "benchmark", true, 3},
};

template <>
struct EnumNames<StageKind> {
    static constexpr std::string_view noun = "stage";
    static constexpr std::array names = names_in(k_stage_kinds);
};

[[nodiscard]] constexpr const StageKindRow& row_of(StageKind kind) {
    return k_stage_kinds.at(static_cast<std::size_t>(kind));
}

}  // namespace kernelpad
