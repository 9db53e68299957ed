#include "common/trace/submission_calls.hpp"

#include <algorithm>

namespace kernelpad::tracing {
namespace {

// Sorts the ranges, and joins those that overlap.
std::vector<TimeRange> disjoint(std::vector<TimeRange> ranges) {
    std::ranges::sort(ranges, {}, &TimeRange::start_ns);
    std::vector<TimeRange> joined;
    for (const TimeRange& range : ranges) {
        if (!joined.empty() && range.start_ns < joined.back().end_ns) {
            joined.back().end_ns = std::max(joined.back().end_ns, range.end_ns);
        } else {
            joined.push_back(range);
        }
    }
    return joined;
}

bool any_holds(const std::vector<TimeRange>& ranges, std::int64_t time_ns) {
    const auto after = std::ranges::upper_bound(ranges, time_ns, {}, &TimeRange::start_ns);
    return after != ranges.begin() && time_ns < (after - 1)->end_ns;
}

}  // namespace

SubmissionCalls::SubmissionCalls(Trace& trace) : m_trace(trace) {
    for (const Source& source : trace.tracks.sources()) {
        Ranges& ranges =
            m_ranges.emplace_back(Ranges{disjoint(source.submission_ranges), disjoint(source.harness_ranges)});
        // The calls outside the harness's ranges only warm up or are checked.
        std::vector<TimeRange> profiled = ranges.calls;
        std::erase_if(profiled, [&](const TimeRange& call) { return !any_holds(ranges.of_harness, call.start_ns); });
        if (!profiled.empty()) {
            ranges.calls = std::move(profiled);
        } else if (ranges.calls.empty()) {
            ranges.calls = ranges.of_harness;
        } else {
            ranges.of_harness.clear();
        }
    }
    if (trace.launches.size() == 0 || all().empty()) {
        return;
    }
    m_is_launched_in_call.resize(trace.launches.size());
    trace.for_each([&](const Event& event) {
        if (event.link != 0 && event.is_slice() && !event.is_gpu_work() && !is_of_harness(event)) {
            if (const std::optional<std::size_t> launch = trace.launches.find(event.link)) {
                m_is_launched_in_call[*launch] = true;
            }
        }
    });
}

bool SubmissionCalls::is_of_harness(const Event& event) const {
    const Ranges& ranges = m_ranges[m_trace.tracks.source_of(event.track)];
    if (ranges.calls.empty()) {
        return false;
    }
    if (!event.is_gpu_work()) {
        return !any_holds(ranges.calls, event.start_ns);
    }
    if (const std::optional<std::size_t> launch = m_trace.launches.find(event.link)) {
        return !m_is_launched_in_call[*launch];
    }
    // The launch was not recorded, and the work may well have begun only after its call had returned.
    return ranges.of_harness.empty() ? event.start_ns < ranges.calls.front().start_ns
                                     : !any_holds(ranges.of_harness, event.start_ns);
}

std::vector<TimeRange> SubmissionCalls::all() const {
    std::vector<TimeRange> calls;
    for (const Ranges& ranges : m_ranges) {
        calls.insert(calls.end(), ranges.calls.begin(), ranges.calls.end());
    }
    return calls;
}

}  // namespace kernelpad::tracing
