#pragma once

#include <optional>
#include <string>

#include "common/base/error.hpp"
#include "common/trace/input.hpp"
#include "common/trace/trace.hpp"

namespace kernelpad::tracing {

struct ReadOptions {
    // See Source::label.
    std::string label;
    // This is the Unix time at which CLOCK_BOOTTIME was zero on the machine that ran rocprofv3, if that is known.
    std::optional<std::int64_t> boot_time_ns;
    // Nsight Compute's kernels have no start times, and are laid out from this Unix time on.
    std::optional<std::int64_t> replay_start_ns;
};

// This is thrown for a profiler's table that has no timeline, such as its statistics. A caller that has other files can
// skip it.
class NoTimeline : public Error {
public:
    NoTimeline(const std::string& what_it_is, std::string hint)
        : Error(ErrorKind::bad_input, "it is " + what_it_is + ", which gives no timeline", std::move(hint)) {}
};

inline constexpr std::string_view k_sqlite_magic = "SQLite format 3";

// Throws bad input for a profiler's file that neither read_into() nor Perfetto reads. It names the format, and the
// command that makes a file which they do read.
void refuse_unread_formats(std::string_view start);

[[nodiscard]] bool looks_like_json(std::string_view start);

// Adds a profiler's file, plain or gzip, telling its kind from its content. Throws bad input that gives the
// position but not the file's name; the events before that position stay in the trace.
void read_into(Trace& trace, const fs::path& path, const ReadOptions& options, ReadAllowance& allowance);

}  // namespace kernelpad::tracing
