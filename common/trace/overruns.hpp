#pragma once

#include <string>
#include <vector>

#include "common/trace/trace.hpp"

namespace kernelpad::tracing {

// Finds the kernels whose end the profiler noted late. A stream runs one kernel at a time, so one that seems to last
// through several later ones had ended when the first of those began. Less than that may be a true overlap, as
// programmatic dependent launch allows.
class Overruns {
public:
    explicit Overruns(Tracks& tracks) : m_tracks(tracks) {}

    // Takes every event, in the order of Trace::for_each().
    void add(const Event& event);

    [[nodiscard]] const Shortenings& found() const { return m_found; }
    [[nodiscard]] std::string warning() const;

private:
    struct Running {
        std::uint64_t position = 0;
        TimeRange time;
        std::uint64_t link = 0;
        std::optional<std::int64_t> next_start_ns;
        std::size_t covered = 0;
    };

    Tracks& m_tracks;
    TrackId m_track = 0;
    std::uint64_t m_position = 0;
    std::vector<Running> m_running;
    Shortenings m_found;
    double m_excess_ns = 0;
};

}  // namespace kernelpad::tracing
