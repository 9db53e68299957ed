#include "common/trace/overruns.hpp"

#include <fmt/format.h>

#include "common/text/text.hpp"
#include "common/trace/nesting.hpp"

namespace kernelpad::tracing {
namespace {

constexpr std::size_t k_covered_by_an_overrun = 3;
// This limit bounds the memory that the search takes.
constexpr std::size_t k_max_overruns = 1'000'000;

}  // namespace

void Overruns::add(const Event& event) {
    const std::uint64_t position = m_position++;
    if (!std::holds_alternative<Kernel>(event.detail) || event.duration_ns == 0 ||
        !m_tracks.track(event.track).is_stream) {
        return;
    }
    if (std::exchange(m_track, event.track) != event.track) {
        m_running.clear();
    }
    for (Running& kernel : m_running) {
        // The kernels of one graph share their launch, and may well run side by side.
        if (kernel.link != 0 && kernel.link == event.link) {
            continue;
        }
        kernel.next_start_ns = kernel.next_start_ns.value_or(event.start_ns);
        kernel.covered += event.end_ns() <= kernel.time.end_ns ? 1 : 0;
        if (kernel.covered == k_covered_by_an_overrun && m_found.size() < k_max_overruns) {
            m_found[kernel.position] = *kernel.next_start_ns - kernel.time.start_ns;
            m_excess_ns += static_cast<double>(kernel.time.end_ns - *kernel.next_start_ns);
        }
    }
    std::erase_if(m_running, [&](const Running& kernel) {
        return kernel.covered == k_covered_by_an_overrun || kernel.time.end_ns <= event.start_ns;
    });
    if (m_running.size() < k_max_lanes) {
        m_running.push_back({.position = position, .time = {event.start_ns, event.end_ns()}, .link = event.link});
    }
}

std::string Overruns::warning() const {
    return fmt::format(
        "kernels that seemed to last through later kernels of their stream now end where the next begins, so their "
        "times are upper bounds: {}, shortened by {} in all",
        m_found.size(), format_nanoseconds(m_excess_ns));
}

}  // namespace kernelpad::tracing
