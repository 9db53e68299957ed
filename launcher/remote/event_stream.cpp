#include "launcher/remote/event_stream.hpp"

#include <utility>

#include "common/base/error.hpp"
#include "common/base/limits.hpp"
#include "common/text/text.hpp"

namespace kernelpad {

void EventStreamReader::feed(std::string_view bytes) {
    for (std::size_t end = bytes.find('\n'); end != std::string_view::npos; end = bytes.find('\n')) {
        m_line += bytes.substr(0, end);
        bytes.remove_prefix(end + 1);
        take_line(trim(m_line));
        m_line.clear();
    }
    m_line += bytes;
    if (m_line.size() + m_data.size() > k_max_result_bytes + k_mib) {
        throw failure("the service sent an event larger than " + format_bytes(k_max_result_bytes));
    }
}

void EventStreamReader::take_line(std::string_view line) {
    if (line.starts_with("id:")) {
        m_id = trim(line.substr(3));
    } else if (line.starts_with("data:")) {
        m_data.append(line.substr(5)).push_back('\n');
    } else if (line.empty() && !m_data.empty()) {
        m_on_event(m_id, std::exchange(m_data, {}));
    }
}

}  // namespace kernelpad
