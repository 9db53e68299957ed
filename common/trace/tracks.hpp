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
    boot,     // Shared by all such sources, but of an unknown offset from the epoch.
    unknown,  // Shared with nothing.
};

struct TimeRange {
    std::int64_t start_ns = 0;
    std::int64_t end_ns = 0;
};

// To take in `more`.
void widen(std::optional<TimeRange>& range, TimeRange more);

// One recording: the scope of a clock, of process ids and of correlation ids.
struct Source {
    // Leads the names of its processes, to tell merged recordings apart.
    std::string label;
    Clock clock = Clock::unix_epoch;
    // Added to the times of its events. At most k_latest_ns, and not negative.
    std::int64_t offset_ns = 0;
    // A trace that we wrote, and that so begins at zero.
    bool is_ours = false;
    std::optional<std::int64_t> first_event_ns;
    std::optional<std::int64_t> first_nonzero_ns;
    // Of its ranges named custom_kernel, and of its operators and GPU work.
    std::optional<TimeRange> marked;
    std::optional<TimeRange> work;
};

struct Process {
    SourceId source = 0;
    std::string name;
};

struct Track {
    ProcessId process = 0;
    std::string name;
    // Its kernels run one after the other.
    bool is_stream = false;
};

// Where the sources lie on the written trace, which begins at zero.
struct Alignment {
    // Unix time of that zero, if any source knows it.
    std::optional<std::int64_t> origin_ns;
    // By source: what to add to an event's time.
    std::vector<std::int64_t> shifts_ns;
    // The sources had no common clock, so each clock was moved to begin at zero.
    bool is_guessed = false;
    // Where the kernels are, which may be a thousandth of a job's trace.
    std::optional<TimeRange> focus;
};

// The rows of a trace. Numbers of processes and threads are ours, since merged recordings reuse theirs.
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
