#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace kernelpad {

// Reads server-sent events from bytes that may be cut anywhere.
class EventStreamReader {
public:
    using OnEvent = std::function<void(const std::string& id, const std::string& data)>;

    explicit EventStreamReader(OnEvent on_event) : m_on_event(std::move(on_event)) {}

    // Throws if an event is larger than any result.
    void feed(std::string_view bytes);

private:
    void take_line(std::string_view line);

    OnEvent m_on_event;
    std::string m_line;
    std::string m_id;
    std::string m_data;
};

}  // namespace kernelpad
