#pragma once

#include <span>
#include <string_view>

#include "common/trace/json_events.hpp"

namespace kernelpad::tracing {

// rocprof, before version 3, writes trace events without a category, and with times in nanoseconds only among their
// args. If the event is one of those, this fills in its category and times, and returns true. `process` is the name
// that the file gives to the event's process.
bool complete_rocprof_event(Event& event, std::string_view process, std::span<const JsonMember> args);

}  // namespace kernelpad::tracing
