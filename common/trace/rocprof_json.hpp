#pragma once

#include <span>
#include <string_view>

#include "common/trace/formats.hpp"
#include "common/trace/json_events.hpp"

// rocprof and rocprofv2 write trace event JSON, but not with Kineto's categories and args. Each function here returns
// whether the event is one of that profiler's, and if so translates it.
namespace kernelpad::tracing {

// rocprof gives no category, and has its exact times and a kernel's figures among the args. `process` is the name that
// the file gives to the event's process. The figures that are put into `event` borrow from `texts`.
bool translate_rocprof_event(Event& event, std::string_view process, std::span<const JsonMember> args, ArgTexts& texts);

// rocprofv2 has categories of its own, and a correlation id as its only arg.
bool translate_rocprofv2_event(Event& event, SourceId source, std::span<const JsonMember> args);

}  // namespace kernelpad::tracing
