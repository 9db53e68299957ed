#pragma once

#include <cstdint>
#include <string>

#include "common/base/enum_names.hpp"

namespace kernelpad {

using RunId = std::uint64_t;

enum class Phase {
    accepted,
    starting,
    queued,
    running,
    unobserved,
    fetching_result,
    awaiting_profile,
    cancelling,
    force_cancelling,
    retrying,
    finished,
    other,
};

struct PhaseRow {
    const char* name;
    const char* words = name;
};

inline constexpr std::array<PhaseRow, 12> k_phases{{
    {"accepted"},
    {"starting"},
    {"queued"},
    {"running"},
    {"unobserved", "cannot observe the run, still trying: "},
    {"fetching_result", "fetching the result"},
    {"awaiting_profile", "waiting for the profile"},
    {"cancelling"},
    {"force_cancelling", "force-cancelling"},
    {"retrying", "trying again: "},
    {"finished"},
    {"other", ""},
}};

template <>
struct EnumNames<Phase> {
    static constexpr std::string_view noun = "phase";
    static constexpr std::array names = names_in(k_phases);
};

struct Progress {
    Phase phase = Phase::accepted;
    // The cause of `unobserved` and `retrying`, and all that is known of `other`.
    std::string detail;

    // For people. No program decides anything by them.
    [[nodiscard]] std::string words() const { return k_phases.at(static_cast<std::size_t>(phase)).words + detail; }
    bool operator==(const Progress&) const = default;
};

// Told how a job is getting on.
class JobObserver {
public:
    virtual ~JobObserver() = default;
    // Once, as soon as the run's URL is known.
    virtual void on_run(RunId /*id*/, std::string_view /*url*/) {}
    virtual void on_progress(const Progress& /*progress*/) {}
    // A line from the runner, or a remark of ours.
    virtual void on_line(std::string_view /*line*/) {}
};

}  // namespace kernelpad
