#include "common/trace/trace.hpp"

#include <fmt/format.h>

#include "common/base/error.hpp"
#include "common/text/utf8.hpp"
#include "common/trace/submission_calls.hpp"

namespace kernelpad::tracing {
namespace {

// No recording is silent for an hour after its first event.
constexpr std::int64_t k_longest_first_pause_ns = 3'600'000'000'000;

bool starts_far_from_zero(const Source& source) {
    return !source.is_ours && source.first_nonzero_ns > k_longest_first_pause_ns;
}

}  // namespace

void Trace::add(const Event& event) {
    kernel_count += std::holds_alternative<Kernel>(event.detail) ? 1 : 0;
    // With its start lost, an event lasts from 1970 until its end, or has no end either.
    const bool is_empty_work = event.duration_ns == 0 && event.is_gpu_work() && event.category != k_replay_category;
    if (event.start_ns == 0 && (is_empty_work || event.duration_ns > k_longest_ns)) {
        count_untimed(event);
        return;
    }
    if (event.start_ns < k_earliest_ns || event.start_ns > k_latest_ns || event.duration_ns < 0 ||
        event.duration_ns > k_longest_ns) {
        throw bad_input("an event's time is out of range");
    }
    index(event);
    events.add(event);
    event_count += 1;
}

void Trace::close() {
    m_has_lost_starts = std::ranges::any_of(tracks.sources(), [](const Source& source) {
        return source.first_event_ns == 0 && starts_far_from_zero(source);
    });
    if (m_has_lost_starts) {
        events.for_each([this](const Event& event) {
            if (event.is_slice() && has_lost_start(event)) {
                count_untimed(event);
            }
        });
        index_again();
    } else {
        launches.close();
        recorded_flows.close();
    }
    is_mended = is_mended || m_has_lost_starts || untimed_count > 0;
    if (untimed_count > 0) {
        warnings.push_back(
            fmt::format("kernels and ranges that the profiler put at time 0 are left out of the tables "
                        "and the trace: {}, such as {}",
                        untimed_count, m_first_untimed));
    }
}

void Trace::shorten(Shortenings shortenings) {
    m_shortenings = std::move(shortenings);
    is_mended = true;
    index_again();
}

void Trace::for_each(const std::function<void(const Event&)>& visit) {
    if (!m_has_lost_starts && m_shortenings.empty()) {
        events.for_each(visit);
        return;
    }
    std::uint64_t position = 0;
    events.for_each([&](const Event& stored) {
        if (!has_lost_start(stored)) {
            Event event = stored;
            const auto shortened = m_shortenings.find(position++);
            event.duration_ns = shortened == m_shortenings.end() ? event.duration_ns : shortened->second;
            visit(event);
        }
    });
}

void Trace::index(const Event& event) {
    Source& source = tracks.source(tracks.source_of(event.track));
    source.first_event_ns = std::min(source.first_event_ns.value_or(event.start_ns), event.start_ns);
    if (event.start_ns != 0) {
        source.first_nonzero_ns = std::min(source.first_nonzero_ns.value_or(event.start_ns), event.start_ns);
    }
    if (event.category == "cpu_op" || (event.is_gpu_work() && event.category != k_replay_category)) {
        widen(source.work, {event.start_ns, event.end_ns()});
    } else if (event.name == k_harness_range && event.category != k_replay_category) {
        widen(source.marked, {event.start_ns, event.end_ns()});
    }
    if (is_call_range(event)) {
        (event.name == k_harness_range ? source.harness_ranges : source.submission_ranges)
            .push_back({event.start_ns, event.end_ns()});
    }

    if (event.link != 0 && event.is_flow()) {
        recorded_flows.add(event.phase == 's' ? FlowIndex::End::from : FlowIndex::End::to, event.link);
    } else if (event.link != 0) {
        launches.add(event.is_gpu_work() ? FlowIndex::End::to : FlowIndex::End::from, event.link);
    }
}

void Trace::index_again() {
    for (Source& source : tracks.sources()) {
        source.first_event_ns.reset();
        source.marked.reset();
        source.work.reset();
        source.harness_ranges.clear();
        source.submission_ranges.clear();
    }
    launches = {};
    recorded_flows = {};
    for_each([this](const Event& event) { index(event); });
    launches.close();
    recorded_flows.close();
}

void Trace::count_untimed(const Event& event) {
    if (untimed_count++ == 0) {
        m_first_untimed = printable_line(event.name, 60);
    }
}

bool Trace::has_lost_start(const Event& event) {
    return event.start_ns == 0 && starts_far_from_zero(tracks.source(tracks.source_of(event.track)));
}

}  // namespace kernelpad::tracing
