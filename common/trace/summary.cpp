#include "common/trace/summary.hpp"

#include <fmt/format.h>

#include "common/text/text.hpp"
#include "common/text/utf8.hpp"

namespace kernelpad::tracing {
namespace {

constexpr std::size_t k_max_detail_bytes = 16 * 1024;
constexpr std::int64_t k_rounding_ns = 1000;

std::string details_of(const Kernel& kernel) {
    const std::pair<std::string_view, JsonText> members[] = {
        {"grid", kernel.grid.text},
        {"block", kernel.block.text},
        {"registers", kernel.registers.text},
        {"shared_bytes", kernel.shared_bytes.text},
        {"scratch_bytes", kernel.scratch_bytes.text},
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

void Summary::Tally::add_if_outermost(const Event& event) {
    auto& [name, row] = row_for(event.name);
    // Rounded times can let a call end just after its caller. Most of it is then still inside.
    const bool is_inside = row.track == event.track && event.start_ns + (event.duration_ns / 2) < row.end_ns &&
                           event.end_ns() <= row.end_ns + k_rounding_ns && name == event.name;
    if (!is_inside) {
        row.track = event.track;
        row.end_ns = event.end_ns();
        count(row, event);
    }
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
    }
    sort_by_total(rows);
    return rows;
}

void Summary::add(const Event& event) {
    if (!event.is_slice()) {
        return;
    }
    if (std::holds_alternative<Kernel>(event.detail)) {
        (event.category == k_replay_category ? m_replays : m_kernels).add(event);
    } else if (std::holds_alternative<Copy>(event.detail)) {
        m_copies.add(event);
    } else if (std::holds_alternative<Launch>(event.detail) || event.category == "cpu_op" ||
               event.category == "user_annotation") {
        m_host_calls.add_if_outermost(event);
    } else if (event.category == k_harness_category) {
        m_harness_steps.add(event);
    }
}

std::vector<KernelSummary> Summary::kernels() const {
    std::vector<KernelSummary> kernels = m_kernels.rows();
    std::unordered_map<std::string, std::size_t> positions;
    for (std::size_t i = 0; i < kernels.size(); ++i) {
        positions.emplace(without_spaces(kernels[i].name), i);
    }
    for (KernelSummary& replay : m_replays.rows()) {
        replay.details["replay_ns"] = replay.details.at("max_ns").to_number<std::uint64_t>();
        const auto timed = positions.find(without_spaces(replay.name));
        if (timed == positions.end()) {
            kernels.push_back(std::move(replay));
            continue;
        }
        for (const json::key_value_pair& member : replay.details) {
            kernels[timed->second].details.emplace(member.key(), member.value());
        }
    }
    sort_by_total(kernels);
    return kernels;
}

}  // namespace kernelpad::tracing
