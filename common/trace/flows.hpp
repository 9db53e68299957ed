#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string_view>

#include "common/trace/tracks.hpp"

namespace kernelpad::tracing {

// Kineto's category and name for the arrow from a launch to its GPU work.
inline constexpr std::string_view k_launch_flow = "ac2g";

// A trace keeps this many starts of arrows and this many ends. Further arrows are left out.
inline constexpr std::size_t k_max_flows = 3'000'000;

// Makes a value for Event::link. `id` is a correlation or a flow's id, which means something only in its source and
// category.
[[nodiscard]] std::uint64_t make_link(SourceId source, std::string_view category, std::string_view id);

// Finds the links that have both ends. Profilers record many that do not, which Perfetto counts as faults.
class FlowIndex {
public:
    enum class End { from, to };

    void add(End end, std::uint64_t link);
    // Call this between the last add() and the first find().
    void close();

    // Returns a number below size() that is the same for all events of the link.
    [[nodiscard]] std::optional<std::size_t> find(std::uint64_t link) const;
    [[nodiscard]] std::size_t size() const { return m_from.size(); }
    [[nodiscard]] bool overflowed() const { return m_overflowed; }

private:
    std::deque<std::uint64_t> m_from;
    std::deque<std::uint64_t> m_to;
    bool m_overflowed = false;
};

}  // namespace kernelpad::tracing
