#include "common/trace/summary.hpp"

#include <fmt/format.h>

#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "common/trace/kernel_limits.hpp"
#include "common/trace/submission_calls.hpp"

namespace kernelpad::tracing {
namespace {

constexpr std::size_t k_max_detail_bytes = 16 * 1024;
constexpr std::int64_t k_rounding_ns = 1000;
constexpr std::size_t k_max_open_calls = 1024;

std::string details_of(const Kernel& kernel) {
    const std::pair<std::string_view, JsonText> members[] = {
        {"grid", kernel.grid.text},
        {"block", kernel.block.text},
        {"registers", kernel.registers.text},
        {"shared_bytes", kernel.shared_bytes.text},
        {"scratch_bytes", kernel.scratch_bytes.text},
        {"blocks_per_sm", kernel.blocks_per_sm.text},
        {"estimated_occupancy_percent", kernel.estimated_occupancy.text},
        {"occupancy_percent", kernel.occupancy.text},
        {"theoretical_occupancy_percent", kernel.theoretical_occupancy.text},
        {"compute_percent", kernel.compute_throughput.text},
        {"memory_percent", kernel.memory_throughput.text},
        {"advice", kernel.advice.text},
    };
    std::string details;
    for (const auto& [key, value] : members) {
        // kernelbot stores results in PostgreSQL, which refuses U+0000.
        if (!value.empty() && details.size() + value.size() < k_max_detail_bytes && !contains(value, "\\u0000")) {
            details += fmt::format(R"(,"{}":{})", key, value);
        }
    }
    return details;
}

void sort_by_total(std::vector<KernelSummary>& rows) {
    std::sort(rows.begin(), rows.end(), [](const KernelSummary& a, const KernelSummary& b) {
        return std::tie(b.total_ns, a.name) < std::tie(a.total_ns, b.name);
    });
}

// Profilers differ in how they space a signature.
std::string without_spaces(std::string name) {
    std::erase(name, ' ');
    return name;
}

// The counters go to the submission's kernel of that name, since only its range is replayed, or else to the harness's.
void add_replays(std::vector<KernelSummary> replays, Work& submission, Work& harness) {
    std::unordered_map<std::string, std::pair<Work*, std::size_t>> positions;
    for (Work* work : {&submission, &harness}) {
        for (std::size_t i = 0; i < work->kernels.size(); ++i) {
            positions.try_emplace(without_spaces(work->kernels[i].name), work, i);
        }
    }
    for (KernelSummary& replay : replays) {
        replay.details["replay_ns"] = replay.details.at("max_ns").to_number<std::uint64_t>();
        const auto timed = positions.find(without_spaces(replay.name));
        if (timed == positions.end()) {
            submission.kernels.push_back(std::move(replay));
            continue;
        }
        const auto [work, index] = timed->second;
        for (const json::key_value_pair& member : replay.details) {
            work->kernels[index].details.emplace(member.key(), member.value());
        }
    }
    sort_by_total(submission.kernels);
}

}  // namespace

Summary::Tally::Rows::value_type& Summary::Tally::row_for(std::string_view name) {
    if (const auto found = m_rows.find(name); found != m_rows.end()) {
        return *found;
    }
    if (m_rows.size() >= k_max_summary_names || m_bytes + name.size() > k_max_summary_name_bytes) {
        return *m_rows.try_emplace("(all others)").first;
    }
    m_bytes += name.size();
    return *m_rows.try_emplace(std::string(name)).first;
}

void Summary::Tally::add(const Event& event) {
    count(row_for(event.name).second, event);
}

std::int64_t& Summary::Tally::add_host_call(const Event& event) {
    auto& [name, row] = row_for(event.name);
    // Rounded times can let a call end just after its caller. Most of it is then still inside.
    const bool is_inside = row.track == event.track && event.start_ns + (event.duration_ns / 2) < row.end_ns &&
                           event.end_ns() <= row.end_ns + k_rounding_ns && name == event.name;
    if (!is_inside) {
        row.track = event.track;
        row.end_ns = event.end_ns();
        count(row, event);
    }
    row.self_ns = std::min(row.self_ns.value_or(0) + event.duration_ns, k_latest_ns);
    return *row.self_ns;
}

void Summary::Tally::count(Row& row, const Event& event) {
    const auto duration = static_cast<std::uint64_t>(event.duration_ns);
    const auto* kernel = std::get_if<Kernel>(&event.detail);
    if (kernel != nullptr && (row.calls == 0 || duration > row.max_ns) && m_bytes <= k_max_summary_name_bytes) {
        m_bytes -= row.details.size();
        row.details = details_of(*kernel);
        m_bytes += row.details.size();
    }
    row.calls += 1;
    row.total_ns = std::min<std::uint64_t>(row.total_ns + duration, k_latest_ns);
    row.min_ns = std::min(row.min_ns, duration);
    row.max_ns = std::max(row.max_ns, duration);
}

std::vector<KernelSummary> Summary::Tally::rows() const {
    std::vector<KernelSummary> rows;
    for (const auto& [name, row] : m_rows) {
        const std::string details =
            fmt::format(R"({{"min_ns":{},"max_ns":{}{}}})", row.min_ns, row.max_ns, row.details);
        rows.push_back({clean_utf8(name), row.calls, row.total_ns, parse_json(details, "a kernel's args").as_object()});
        if (row.self_ns) {
            rows.back().details["self_ns"] = std::max<std::int64_t>(*row.self_ns, 0);
        }
    }
    sort_by_total(rows);
    return rows;
}

Summary::Summary(const std::vector<TimeRange>& calls) : m_has_marked_calls(!calls.empty()) {
    for (const TimeRange& call : calls) {
        m_submission.steps.add({.name = k_harness_range, .duration_ns = call.end_ns - call.start_ns});
    }
}

void Summary::add(const Event& event, bool is_of_harness) {
    if (!event.is_slice() || is_call_range(event)) {
        return;
    }
    Tallies& tallies = is_of_harness ? m_harness : m_submission;
    if (std::holds_alternative<Kernel>(event.detail)) {
        (event.category == k_replay_category ? m_replays : tallies.kernels).add(event);
    } else if (std::holds_alternative<Copy>(event.detail)) {
        tallies.copies.add(event);
    } else if (std::holds_alternative<Launch>(event.detail) || event.category == "cpu_op" ||
               event.category == "user_annotation") {
        add_host_call(event, tallies.host_calls);
    } else if (event.category == k_harness_category && event.name != k_harness_range) {
        m_harness.steps.add(event);
    } else if (event.category == k_harness_category && !m_has_marked_calls) {
        m_submission.steps.add(event);
    }
}

void Summary::add_host_call(const Event& event, Tally& tally) {
    const std::int64_t middle_ns = event.start_ns + (event.duration_ns / 2);
    while (!m_open_calls.empty() &&
           (m_open_calls.back().track != event.track || m_open_calls.back().end_ns <= middle_ns)) {
        m_open_calls.pop_back();
    }
    if (!m_open_calls.empty()) {
        std::int64_t& callers_ns = *m_open_calls.back().self_ns;
        callers_ns = std::max(callers_ns - event.duration_ns, -k_latest_ns);
    }
    std::int64_t& self_ns = tally.add_host_call(event);
    if (m_open_calls.size() < k_max_open_calls) {
        m_open_calls.push_back({event.track, event.end_ns(), &self_ns});
    }
}

std::pair<Work, Work> Summary::submission_and_harness() const {
    Work submission = m_submission.rows();
    Work harness = m_harness.rows();
    add_replays(m_replays.rows(), submission, harness);
    for (KernelSummary& kernel : submission.kernels) {
        if (const std::string_view limit = find_limit(kernel); !limit.empty()) {
            kernel.details["limited_by"] = limit;
        }
    }
    for (KernelSummary& kernel : harness.kernels) {
        kernel.details["harness"] = true;
    }
    return {std::move(submission), std::move(harness)};
}

std::vector<KernelSummary> Summary::kernels() const {
    auto [submission, harness] = submission_and_harness();
    std::ranges::move(harness.kernels, std::back_inserter(submission.kernels));
    return std::move(submission.kernels);
}

}  // namespace kernelpad::tracing
