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

    // The harness's process, and its case from the moment that its spec arrived.
    void add_pass(std::string_view name, const Stage& stage, const StageOutcome& outcome);

    // Lines of `name,start_ns,end_ns` from the harness. Those outside its lifetime are ignored. Whether any was added.
    bool add_harness_steps(std::string_view lines, const StageOutcome& outcome);

private:
    tracing::Trace& m_trace;
    tracing::TrackId m_job_track;
    tracing::TrackId m_harness_track;
};

}  // namespace kernelpad
