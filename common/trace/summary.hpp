#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "common/job/result.hpp"
#include "common/trace/tracks.hpp"

namespace kernelpad::tracing {

// These limits hold for each table. Time under further names is added up in one row.
inline constexpr std::size_t k_max_summary_names = 20'000;
inline constexpr std::size_t k_max_summary_name_bytes = 8 * 1024 * 1024;

// The work of the submission or of the harness, by name. Each list has the largest total first.
struct Work {
    // Times are those of the timeline. Nsight Compute adds its metrics to them, and its own times only for kernels that
    // no timeline has.
    std::vector<KernelSummary> kernels;
    std::vector<KernelSummary> copies;
    // Lists operators, ranges and API calls, each with the time of the calls inside it, and in `self_ns` without. A
    // call inside another of the same name is not counted again.
    std::vector<KernelSummary> host_calls;
    // The submission's whole calls, or the steps that the harness reported.
    std::vector<KernelSummary> steps;
};

// Adds up where the time went.
class Summary {
public:
    Summary() = default;
    // These are the submission's calls, if the trace marks them.
    explicit Summary(const std::vector<TimeRange>& calls);
    // A copy would point into the original.
    Summary(Summary&&) = default;
    Summary& operator=(Summary&&) = default;

    // Events must be added in the order of Trace::for_each().
    void add(const Event& event, bool is_of_harness);

    // Without marks, the harness's kernels, copies and host calls count as the submission's.
    [[nodiscard]] bool has_marked_calls() const { return m_has_marked_calls; }
    [[nodiscard]] std::pair<Work, Work> submission_and_harness() const;
    // Lists the submission's kernels and then the harness's.
    [[nodiscard]] std::vector<KernelSummary> kernels() const;

private:
    class Tally {
    public:
        void add(const Event& event);
        // Returns the name's own time, to which this has added the event's.
        std::int64_t& add_host_call(const Event& event);
        [[nodiscard]] std::vector<KernelSummary> rows() const;

    private:
        struct Row {
            std::uint64_t calls = 0;
            std::uint64_t total_ns = 0;
            std::uint64_t min_ns = UINT64_MAX;
            std::uint64_t max_ns = 0;
            // Only a host call has this.
            std::optional<std::int64_t> self_ns;
            // The figures of the longest call are kept here as JSON members.
            std::string details;
            // These are the track and the end of the last call that was counted.
            std::optional<TrackId> track;
            std::int64_t end_ns = 0;
        };
        struct Hash : std::hash<std::string_view> {
            using is_transparent = void;
        };

        using Rows = std::unordered_map<std::string, Row, Hash, std::equal_to<>>;

        Rows::value_type& row_for(std::string_view name);
        void count(Row& row, const Event& event);

        Rows m_rows;
        std::size_t m_bytes = 0;
    };

    struct Tallies {
        Tally kernels;
        Tally copies;
        Tally host_calls;
        Tally steps;

        [[nodiscard]] Work rows() const { return {kernels.rows(), copies.rows(), host_calls.rows(), steps.rows()}; }
    };

    struct OpenCall {
        TrackId track;
        std::int64_t end_ns;
        std::int64_t* self_ns;
    };

    void add_host_call(const Event& event, Tally& tally);

    Tallies m_submission;
    Tallies m_harness;
    Tally m_replays;
    // These host calls have begun and not ended, and the innermost is the last.
    std::vector<OpenCall> m_open_calls;
    bool m_has_marked_calls = false;
};

// Returns "softmax<256>" for "void ns::softmax<256>(float const*, float*)".
[[nodiscard]] std::string short_kernel_name(std::string_view name);

// Returns tables and advice for a terminal, with the harness's work last, or "" if there is nothing to say.
[[nodiscard]] std::string to_text(const Summary& summary);

}  // namespace kernelpad::tracing
