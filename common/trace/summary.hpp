#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "common/job/result.hpp"
#include "common/trace/event.hpp"

namespace kernelpad::tracing {

// These limits hold for each table. Time under further names is added up in one row.
inline constexpr std::size_t k_max_summary_names = 20'000;
inline constexpr std::size_t k_max_summary_name_bytes = 8 * 1024 * 1024;

// Adds up where the time went, by name. Each list has the largest total first.
class Summary {
public:
    // Events must be added in the order of Trace::for_each().
    void add(const Event& event);

    // Times are those of the timeline. Nsight Compute adds its metrics to them, and its own times only for
    // kernels that no timeline has.
    [[nodiscard]] std::vector<KernelSummary> kernels() const;
    [[nodiscard]] std::vector<KernelSummary> copies() const { return m_copies.rows(); }
    // Lists operators, ranges and API calls, each with the time of the calls inside it. A call inside another of the
    // same name is not counted again.
    [[nodiscard]] std::vector<KernelSummary> host_calls() const { return m_host_calls.rows(); }
    [[nodiscard]] std::vector<KernelSummary> harness_steps() const { return m_harness_steps.rows(); }

private:
    class Tally {
    public:
        void add(const Event& event);
        void add_if_outermost(const Event& event);
        [[nodiscard]] std::vector<KernelSummary> rows() const;

    private:
        struct Row {
            std::uint64_t calls = 0;
            std::uint64_t total_ns = 0;
            std::uint64_t min_ns = UINT64_MAX;
            std::uint64_t max_ns = 0;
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

    Tally m_kernels;
    Tally m_replays;
    Tally m_copies;
    Tally m_host_calls;
    Tally m_harness_steps;
};

// Returns "softmax<256>" for "void ns::softmax<256>(float const*, float*)".
[[nodiscard]] std::string short_kernel_name(std::string_view name);

// Returns tables and advice for a terminal, or "" if there is nothing to say.
[[nodiscard]] std::string to_text(const Summary& summary);

}  // namespace kernelpad::tracing
