#pragma once

#include <string_view>
#include <vector>

#include "common/trace/trace.hpp"

namespace kernelpad::tracing {

// A harness opens a range of the first name around its call of the submission, and may clone the input in there too.
// The runner opens one of the second name around just the call of a Python submission.
inline constexpr std::string_view k_harness_range = "custom_kernel";
inline constexpr std::string_view k_submission_range = "submission call";

[[nodiscard]] inline bool is_call_range(const Event& event) {
    return event.category == "user_annotation" && event.is_slice() &&
           (event.name == k_harness_range || event.name == k_submission_range);
}

// Tells the harness's work from the submission's, by those ranges. The harness waits during a call, so whatever any
// thread starts in that time is the submission's. GPU work belongs to whoever launched it, however late it runs. In a
// recording without such ranges, all counts as the submission's.
class SubmissionCalls {
public:
    // The trace must be closed, and must outlive this.
    explicit SubmissionCalls(Trace& trace);

    [[nodiscard]] bool is_of_harness(const Event& event) const;
    // Returns the calls of all recordings.
    [[nodiscard]] std::vector<TimeRange> all() const;

private:
    struct Ranges {
        std::vector<TimeRange> calls;
        // A harness also waits for the GPU inside its own range.
        std::vector<TimeRange> of_harness;
    };

    const Trace& m_trace;
    // There is an entry for each source.
    std::vector<Ranges> m_ranges;
    // There is an entry for each of the trace's launches, if any source has ranges.
    std::vector<bool> m_is_launched_in_call;
};

}  // namespace kernelpad::tracing
