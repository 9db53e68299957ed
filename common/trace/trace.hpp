#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/trace/event_store.hpp"
#include "common/trace/flows.hpp"
#include "common/trace/tracks.hpp"

// A trace goes one way, in bounded memory:
//
//     readers ─► Trace ─► events sorted by track and time ─► Nesting ─► metadata visitors ─► write_trace
//
// Sorting is what lets slices be checked for nesting, an operator find the Python calls around it, and the summary
// count no time twice.
namespace kernelpad::tracing {

// Maps the position of an event in Trace::for_each() to its corrected duration in nanoseconds.
using Shortenings = std::map<std::uint64_t, std::int64_t>;

class Trace {
public:
    // Large traces are sorted through a file in `scratch_folder`.
    explicit Trace(const fs::path& scratch_folder) : events(scratch_folder) {}

    // Throws bad input if its times are out of range.
    void add(const Event& event);

    // Call this after the last add(). A profiler writes 0 for a start that it has lost, which may be decades before the
    // rest. This leaves such events out, and closes the flows.
    void close();
    // Call this after close(), and only once.
    void shorten(Shortenings shortenings);
    // Visits the events in the order of the EventStore.
    void for_each(const std::function<void(const Event&)>& visit);

    [[nodiscard]] std::uint64_t events_read() const { return event_count + untimed_count; }

    Tracks tracks;
    EventStore events;
    // This joins launches to their GPU work by the correlation id.
    FlowIndex launches;
    // These are the arrows that an input had as events of their own.
    FlowIndex recorded_flows;
    // The inputs' top-level members, such as deviceProperties, are kept here as JSON. The first input to have a key
    // wins.
    std::map<std::string, std::string> properties;
    std::uint64_t event_count = 0;
    std::uint64_t kernel_count = 0;
    // This counts the slices that were left out because they have no time.
    std::uint64_t untimed_count = 0;
    // The warnings say what could not be used as it stood.
    std::vector<std::string> warnings;
    // This is set if Perfetto would show the inputs themselves wrongly, or not at all.
    bool is_mended = false;

private:
    void index(const Event& event);
    void index_again();
    void count_untimed(const Event& event);
    [[nodiscard]] bool has_lost_start(const Event& event);

    std::string m_first_untimed;
    bool m_has_lost_starts = false;
    Shortenings m_shortenings;
};

}  // namespace kernelpad::tracing
