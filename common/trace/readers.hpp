#pragma once

#include <optional>
#include <string>

#include "common/trace/input.hpp"
#include "common/trace/trace.hpp"

namespace kernelpad::tracing {

struct ReadOptions {
    // See Source::label.
    std::string label;
    // Unix time at which CLOCK_BOOTTIME was zero on the machine that ran rocprofv3, if that is known.
    std::optional<std::int64_t> boot_time_ns;
    // Unix time from which to lay out Nsight Compute's kernels, which have none of their own.
    std::optional<std::int64_t> replay_start_ns;
};

enum class FileKind {
    chrome_json,  // Kineto's, or any other trace event JSON.
    rocprof_csv,
    ncu_csv,
    cupti_csv,  // From kernelpad's own tracer.
    no_events,  // A table of rocprofv3's that has no times: statistics, agents.
};

// Adds a profiler's file, plain or gzip, telling its kind from its content. Throws bad input that gives the
// position but not the file's name; the events before that position stay in the trace.
FileKind read_into(Trace& trace, const fs::path& path, const ReadOptions& options, ReadAllowance& allowance);

}  // namespace kernelpad::tracing
