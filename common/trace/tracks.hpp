#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "common/trace/event.hpp"

namespace kernelpad::tracing {

using SourceId = std::uint32_t;
using ProcessId = std::uint32_t;

inline constexpr std::size_t k_max_tracks = 50'000;
inline constexpr std::size_t k_max_track_name_length = 200;

enum class Clock {
    unix_epoch,
    boot,     // All such sources share this clock, but its offset from the epoch is unknown.
    unknown,  // No other source shares this clock.
};

struct TimeRange {
    std::int64_t start_ns = 0;
    std::int64_t end_ns = 0;
};

// Widens the range so that it includes `more`.
void widen(std::optional<TimeRange>& range, TimeRange more);

// A source is one recording. Its times, process ids and correlation ids have meaning only within it.
struct Source {
    // The label goes before the names of the source's processes, to tell merged recordings apart.
    std::string label;
    Clock clock = Clock::unix_epoch;
    // The offset is added to the times of the source's events. It lies between 0 and k_latest_ns.
    std::int64_t offset_ns = 0;
    // This marks a trace that kernelpad wrote, which therefore begins at zero.
    bool is_ours = false;
    std::optional<std::int64_t> first_event_ns;
    std::optional<std::int64_t> first_nonzero_ns;
    // `marked` spans the ranges named custom_kernel, and `work` spans the operators and the GPU work.
    std::optional<TimeRange> marked;
    std::optional<TimeRange> work;
    // See submission_calls.hpp.
    std::vector<TimeRange> harness_ranges;
    std::vector<TimeRange> submission_ranges;
};

struct Process {
    SourceId source = 0;
    std::string name;
};

struct Track {
    ProcessId process = 0;
    std::string name;
    // The kernels of a stream run one after the other.
    bool is_stream = false;
};

// Says where the sources lie on the written trace, which begins at zero.
struct Alignment {
    // This is the Unix time of that zero, if any source knows it.
    std::optional<std::int64_t> origin_ns;
    // For each source, this is what to add to the times of its events.
    std::vector<std::int64_t> shifts_ns;
    // The sources had no common clock, so each clock was moved to begin at zero.
    bool is_guessed = false;
    // The focus is the span of the kernels, which may be a thousandth of a job's trace.
    std::optional<TimeRange> focus;
};

// Holds the rows that a trace is drawn in. It numbers processes and threads anew, since merged recordings reuse their
// numbers.
class Tracks {
public:
    // Each finds what has that key, or adds it. A new process or track is named after its key.
    SourceId source_id(const std::string& key);
    ProcessId process_id(SourceId source, std::string_view key);
    TrackId track_id(SourceId source, std::string_view process_key, std::string_view key);

    [[nodiscard]] Source& source(SourceId id) { return m_sources[id]; }
    [[nodiscard]] Process& process(ProcessId id) { return m_processes[id]; }
    [[nodiscard]] Track& track(TrackId id) { return m_tracks[id]; }
    [[nodiscard]] SourceId source_of(TrackId id) const { return m_processes[m_tracks[id].process].source; }
    [[nodiscard]] std::deque<Source>& sources() { return m_sources; }
    [[nodiscard]] std::size_t process_count() const { return m_processes.size(); }

    [[nodiscard]] Alignment align() const;

private:
    using Index = std::map<std::pair<std::uint32_t, std::string>, std::uint32_t>;

    std::deque<Source> m_sources;
    std::deque<Process> m_processes;
    std::deque<Track> m_tracks;
    Index m_source_ids;
    Index m_process_ids;
    Index m_track_ids;
};

}  // namespace kernelpad::tracing
