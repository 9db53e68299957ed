#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/trace/event.hpp"

// Both classes take the events of one track, by start and the longer first. Neither recurses or follows a link.
namespace kernelpad::tracing {

inline constexpr std::size_t k_max_lanes = 64;
// Slices deeper than this are still written, but nothing is placed inside them.
inline constexpr std::size_t k_max_nesting = 10'000;
inline constexpr std::size_t k_max_stack_frames = 32;

// Perfetto needs the slices of a track to nest or be disjoint. Those that do neither go to further lanes.
class Lanes {
public:
    struct Place {
        std::size_t lane = 0;
        // This is less than the slice's own duration only if the slice fitted into no lane.
        std::int64_t duration_ns = 0;
    };

    [[nodiscard]] Place place(const Event& slice);

private:
    struct Open {
        std::int64_t end_ns;
        bool is_gpu_work;
    };

    [[nodiscard]] bool is_range_keeping(const Event& slice);

    std::vector<std::vector<Open>> m_lanes;
    std::int64_t m_range_keeping_end_ns = INT64_MIN;
};

// Tracks the Python calls that are running at a moment.
class PythonStack {
public:
    // Forgets the calls that ended by then.
    void advance(std::int64_t time_ns);
    void push(const Event& event, const PythonCall& call);

    [[nodiscard]] JsonText nearest_id() const;
    // Each of these lists the innermost k_max_stack_frames calls, beginning with the outermost of them.
    [[nodiscard]] JsonText call_stack() { return m_calls.joined(';'); }
    [[nodiscard]] JsonText module_hierarchy() { return m_modules.joined('.'); }

private:
    struct Frames {
        struct Frame {
            std::int64_t end_ns;
            std::string name;
            std::string id;
        };

        void advance(std::int64_t time_ns);
        void push(std::int64_t end_ns, std::string_view name, JsonText id);
        [[nodiscard]] JsonText joined(char separator);

        std::vector<Frame> frames;
        std::string cached;
    };

    Frames m_calls;
    Frames m_modules;
};

}  // namespace kernelpad::tracing
