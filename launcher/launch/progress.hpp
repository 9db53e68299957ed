#pragma once

#include <cstdint>
#include <string>

#include "common/base/enum_names.hpp"

namespace kernelpad {

using RunId = std::uint64_t;

// The step that a job is at. The names are part of the service's API, and docs/api.md explains them.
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
    measuring_again,
    finished,
    other,
};

struct PhaseRow {
    const char* name;
    const char* words = name;
};

inline constexpr std::array<PhaseRow, 13> k_phases{{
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
    {"measuring_again", "measuring again "},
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
    // The detail is the cause for `unobserved`, `retrying` and `measuring_again`, and the whole text for `other`.
    std::string detail;

    // The words are for people. A program decides by the phase.
    [[nodiscard]] std::string words() const { return k_phases.at(static_cast<std::size_t>(phase)).words + detail; }
    bool operator==(const Progress&) const = default;
};

// An observer is told how a job is getting on.
class JobObserver {
public:
    virtual ~JobObserver() = default;
    // This is called once, as soon as the run's URL is known.
    virtual void on_run(RunId /*id*/, std::string_view /*url*/) {}
    virtual void on_progress(const Progress& /*progress*/) {}
    // This is called with each line from the runner, and with each remark of the launcher.
    virtual void on_line(std::string_view /*line*/) {}
};

}  // namespace kernelpad
