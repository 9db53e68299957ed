#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string_view>

#include "common/trace/event.hpp"

namespace kernelpad::tracing {

// A larger event is refused, and a larger top-level member is skipped.
inline constexpr std::size_t k_max_event_bytes = 2 * 1024 * 1024;
inline constexpr std::size_t k_max_event_depth = 32;

struct JsonMember {
    std::string_view key;
    // The value is JSON text, with numbers as they were spelled. If `is_string`, it is the string's characters instead.
    std::string_view value;
    bool is_string = false;
};

class JsonEventSink {
public:
    virtual ~JsonEventSink() = default;

    // Gets each top-level member other than traceEvents.
    virtual void property(std::string_view key, JsonText value) = 0;
    // The values of `args` are all JSON text.
    virtual void event(std::span<const JsonMember> members, std::span<const JsonMember> args) = 0;
};

// Streams {"traceEvents": [...]} or a bare array. Throws bad input with the line and column, for what the sink
// throws too. `next_chunk` behaves like Input::next().
void parse_json_events(const std::function<std::string_view()>& next_chunk, JsonEventSink& sink);

}  // namespace kernelpad::tracing
