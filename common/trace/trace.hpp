#pragma once

#include <map>
#include <string>

#include "common/trace/event_store.hpp"
#include "common/trace/flows.hpp"
#include "common/trace/summary.hpp"
#include "common/trace/tracks.hpp"

// A trace goes one way, in bounded memory:
//
//     readers ─► Trace ─► events sorted by track and time ─► Nesting ─► metadata visitors ─► write_trace
//
// Sorting is what lets slices be checked for nesting, and an operator find the Python calls around it.
namespace kernelpad::tracing {

struct Trace {
    // Large traces are sorted through a file in `scratch_folder`.
    explicit Trace(const fs::path& scratch_folder) : events(scratch_folder) {}

    // Throws bad input if its times are out of range.
    void add(const Event& event);

    Tracks tracks;
    EventStore events;
    // Launches and their GPU work, joined by correlation.
    FlowIndex launches;
    // Flows that an input spelled out.
    FlowIndex recorded_flows;
    Summary summary;
    // The inputs' top-level members, such as deviceProperties, as JSON. The first input to have a key wins.
    std::map<std::string, std::string> properties;
    std::uint64_t event_count = 0;
};

}  // namespace kernelpad::tracing
