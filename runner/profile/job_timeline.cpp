#include "runner/profile/job_timeline.hpp"

#include <algorithm>

#include "common/text/text.hpp"
#include "runner/profile/profilers.hpp"

namespace kernelpad {

JobTimeline::JobTimeline(tracing::Trace& trace)
    : m_trace(trace),
      m_job_track(trace.tracks.track_id(trace.tracks.source_id("runner"), "kernelpad runner", "job")),
      m_harness_track(trace.tracks.track_id(trace.tracks.source_id("runner"), "kernelpad runner", "harness")) {}

void JobTimeline::add_phase(std::string_view name, WallTime start, WallTime end) {
    m_trace.add({.name = name,
                 .category = "runner",
                 .track = m_job_track,
                 .start_ns = unix_nanoseconds(start),
                 .duration_ns = unix_nanoseconds(std::max(start, end)) - unix_nanoseconds(start),
                 .detail = tracing::RunnerPhase{}});
}

void JobTimeline::add_pass(std::string_view name, const Stage& stage, const StageOutcome& outcome) {
    add_phase(name, outcome.harness_start, outcome.harness_end);
    const auto arrival_of = [&](std::string_view key, WallTime otherwise) {
        const auto found = std::ranges::find(outcome.arrivals, key, &KeyArrival::key);
        // A line may be read after the harness has gone.
        return found == outcome.arrivals.end()
                   ? otherwise
                   : std::min(std::max(found->time, outcome.harness_start), outcome.harness_end);
    };
    if (!stage.cases.empty()) {
        add_phase(case_line(stage.cases.front()), arrival_of("benchmark.0.spec", outcome.harness_start),
                  arrival_of("check", outcome.harness_end));
    }
}

bool JobTimeline::add_harness_steps(std::string_view lines, const StageOutcome& outcome) {
    const std::uint64_t events_before = m_trace.event_count;
    for (const std::string_view line : split_lines(lines)) {
        const std::vector<std::string_view> fields = split(line, ',');
        const auto start = fields.size() == 3 ? parse_number<std::int64_t>(fields[1]) : std::nullopt;
        const auto end = fields.size() == 3 ? parse_number<std::int64_t>(fields[2]) : std::nullopt;
        if (start && end && unix_nanoseconds(outcome.result.start) <= *start && *start <= *end &&
            *end <= unix_nanoseconds(outcome.result.end)) {
            m_trace.add({.name = fields[0],
                         .category = tracing::k_harness_category,
                         .track = m_harness_track,
                         .start_ns = *start,
                         .duration_ns = *end - *start,
                         .detail = tracing::RunnerPhase{}});
        }
    }
    return m_trace.event_count > events_before;
}

}  // namespace kernelpad
