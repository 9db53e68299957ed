#pragma once

#include <string_view>

#include "common/trace/trace.hpp"
#include "runner/sandbox/stage_runner.hpp"

namespace kernelpad {

// The tracks that every profile run has, whatever the profiler.
class JobTimeline {
public:
    explicit JobTimeline(tracing::Trace& trace);

    void add_phase(std::string_view name, WallTime start, WallTime end);

    // Adds a span for the harness's process, and one for its case from the moment that the case's spec arrived.
    void add_pass(std::string_view name, const Stage& stage, const StageOutcome& outcome);

    // Adds the harness's lines of `name,start_ns,end_ns` that lie within its lifetime. Returns whether there were any.
    bool add_harness_steps(std::string_view lines, const StageOutcome& outcome);

private:
    tracing::Trace& m_trace;
    tracing::TrackId m_job_track;
    tracing::TrackId m_harness_track;
};

}  // namespace kernelpad
