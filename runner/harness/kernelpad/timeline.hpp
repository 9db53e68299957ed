#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include <fcntl.h>
#include <unistd.h>

#include "device.hpp"
#include "protocol.hpp"

namespace kernelpad::harness {

// What the harness spends its time on: lines of `name,start_ns,end_ns` in the file that KERNELPAD_TIMELINE names.
// It only decorates a profile, so a file that cannot be written is no error.
class Timeline {
public:
    static constexpr std::size_t k_max_spans = 1000;

    Timeline() {
        if (const std::optional<std::string> path = take_variable("KERNELPAD_TIMELINE")) {
            m_descriptor = ::open(path->c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
        }
    }
    Timeline(const Timeline&) = delete;
    Timeline& operator=(const Timeline&) = delete;
    ~Timeline() {
        if (m_descriptor >= 0) {
            ::close(m_descriptor);
        }
    }

    // Records its own lifetime, on the timeline and as an NVTX or ROCTX range.
    class Span {
    public:
        Span(Timeline& timeline, const char* name) : m_descriptor(timeline.claim_line()), m_name(name) {
            device::push_marker(name);
        }
        Span(const Span&) = delete;
        Span& operator=(const Span&) = delete;
        ~Span() {
            device::pop_marker();
            if (m_descriptor >= 0) {
                const std::string end = to_text(now());
                static_cast<void>(write_fully(m_descriptor, m_name + ("," + to_text(m_start)) + "," + end + "\n"));
            }
        }

    private:
        static std::int64_t now() {
            return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
        }

        int m_descriptor;
        const char* m_name;
        std::int64_t m_start = now();
    };

private:
    // Spans are counted as they begin, so that one is never dropped for the sake of those inside it.
    int claim_line() { return m_spans++ < k_max_spans ? m_descriptor : -1; }

    int m_descriptor = -1;
    std::size_t m_spans = 0;
};

}  // namespace kernelpad::harness
