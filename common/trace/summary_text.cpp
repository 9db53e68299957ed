#include <fmt/format.h>

#include "common/text/table.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "common/trace/kernel_limits.hpp"
#include "common/trace/summary.hpp"

namespace kernelpad::tracing {
namespace {

constexpr std::size_t k_rows_shown = 10;
constexpr std::size_t k_harness_rows_shown = 3;
constexpr std::size_t k_kernels_advised = 3;
constexpr std::size_t k_advice_shown = 3;
constexpr std::size_t k_name_width = 60;
constexpr std::size_t k_text_width = 100;

using Rows = std::vector<KernelSummary>;

std::span<const KernelSummary> top_rows(const Rows& rows, std::size_t count = k_rows_shown) {
    return std::span(rows).first(std::min(rows.size(), count));
}

Table titled_table(const std::string& title, const std::vector<std::string>& numbers) {
    Table table{.columns = {{title}}};
    for (const std::string& column : numbers) {
        table.columns.push_back({column, Table::Align::right});
    }
    return table;
}

// Each kind but the first has a column of its own.
enum class RowKind { plain, kernel, host_call };

std::string time_table(const std::string& title, const Rows& rows, RowKind kind, std::size_t count = k_rows_shown) {
    if (rows.empty()) {
        return {};
    }
    Table table = titled_table(title, {"Calls", "Total", "Mean"});
    double sum = 0;
    for (const KernelSummary& row : rows) {
        sum += static_cast<double>(row.total_ns);
    }
    if (kind != RowKind::plain) {
        table.columns.push_back({kind == RowKind::kernel ? "Share" : "Self", Table::Align::right});
    }
    for (const KernelSummary& row : top_rows(rows, count)) {
        const auto total = static_cast<double>(row.total_ns);
        table.rows.push_back(
            {printable_line(kind == RowKind::kernel ? short_kernel_name(row.name) : row.name, k_name_width),
             std::to_string(row.calls), format_nanoseconds(total),
             format_nanoseconds(total / static_cast<double>(row.calls))});
        if (kind == RowKind::kernel) {
            table.rows.back().push_back(fmt::format("{:.1f}%", sum > 0 ? 100 * total / sum : 0));
        } else if (kind == RowKind::host_call) {
            table.rows.back().push_back(format_nanoseconds(number_in(row.details, "self_ns").value_or(0)));
        }
    }
    const std::size_t rest = rows.size() - table.rows.size();
    return to_text(table) + (rest > 0 ? fmt::format("and {} more\n", rest) : "");
}

std::string percent_in(const json::object& object, std::string_view key) {
    const std::optional<double> value = number_in(object, key);
    return value ? fmt::format("{:.3g}%", *value) : "-";
}

std::string counter_table(const Rows& replayed) {
    Table table = titled_table("Nsight Compute", {"Duration", "Compute", "Memory", "Occupancy", "Theoretical"});
    for (const KernelSummary& kernel : top_rows(replayed)) {
        table.rows.push_back(
            {printable_line(short_kernel_name(kernel.name), k_name_width),
             format_nanoseconds(*number_in(kernel.details, "replay_ns")), percent_in(kernel.details, "compute_percent"),
             percent_in(kernel.details, "memory_percent"), percent_in(kernel.details, "occupancy_percent"),
             percent_in(kernel.details, "theoretical_occupancy_percent")});
    }
    return table.rows.empty() ? "" : to_text(table);
}

std::string bullet(std::string_view text) {
    std::string out = "-";
    std::size_t column = 1;
    for (const std::string_view word : split(text, ' ')) {
        if (column + 1 + word.size() > k_text_width) {
            out += "\n ";
            column = 1;
        }
        out.append(" ").append(word);
        column += 1 + word.size();
    }
    return out + "\n";
}

std::string advice_for(const KernelSummary& kernel) {
    const json::value* advice = kernel.details.if_contains("advice");
    if (advice == nullptr || !advice->is_array()) {
        return {};
    }
    std::string out;
    for (std::size_t i = 0; i < std::min(advice->get_array().size(), k_advice_shown); ++i) {
        const json::object* item = advice->get_array()[i].if_object();
        const json::value* text = item != nullptr ? item->if_contains("text") : nullptr;
        if (text != nullptr && text->is_string()) {
            const bool is_rated = item->contains("speedup_percent");
            out += bullet((is_rated ? "(up to " + percent_in(*item, "speedup_percent") + ") " : "") +
                          printable_line(text->get_string()));
        }
    }
    const std::string name = printable_line(short_kernel_name(kernel.name), k_name_width);
    return out.empty() ? "" : fmt::format("Advice for {}\n{}", name, out);
}

std::string limits_of(const Rows& kernels) {
    std::string out;
    for (const KernelSummary& kernel : top_rows(kernels, k_kernels_advised)) {
        if (const std::string text = describe_limits(kernel); !text.empty()) {
            out += bullet(fmt::format("{}: {}", printable_line(short_kernel_name(kernel.name), k_name_width), text));
        }
    }
    return out.empty() ? "" : "Launches and limits\n" + out;
}

std::vector<std::string> submission_parts(const Work& work) {
    Rows replayed = work.kernels;
    std::erase_if(replayed, [](const KernelSummary& kernel) { return !kernel.details.contains("replay_ns"); });
    std::vector<std::string> parts{time_table("Kernel", work.kernels, RowKind::kernel), limits_of(work.kernels),
                                   counter_table(replayed)};
    std::ranges::transform(top_rows(replayed, k_kernels_advised), std::back_inserter(parts), advice_for);
    parts.insert(parts.end(),
                 {time_table("Copy", work.copies, RowKind::plain),
                  time_table("Whole call, on the host", work.steps, RowKind::plain),
                  time_table("Host call (with the calls inside it)", work.host_calls, RowKind::host_call)});
    return parts;
}

std::vector<std::string> harness_parts(const Work& work) {
    return {time_table("Harness kernel", work.kernels, RowKind::kernel, k_harness_rows_shown),
            time_table("Harness copy", work.copies, RowKind::plain, k_harness_rows_shown),
            // The steps cover the calls, and a harness that reports them also opens a range for each.
            work.steps.empty() ? time_table("Harness call", work.host_calls, RowKind::host_call, k_harness_rows_shown)
                               : time_table("Harness step", work.steps, RowKind::plain)};
}

std::string join_parts(std::vector<std::string> parts) {
    std::erase(parts, "");
    return fmt::format("{}", fmt::join(parts, "\n"));
}

}  // namespace

std::string short_kernel_name(std::string_view name) {
    const std::string whole = replace_all(name, "(anonymous namespace)::", "");
    std::size_t begin = 0;
    std::size_t end = 0;
    for (int depth = 0; end < whole.size() && (whole[end] != '(' || depth > 0); ++end) {
        depth += whole[end] == '<' ? 1 : whole[end] == '>' ? -1 : 0;
        if (depth == 0 && whole[end] == ':') {
            begin = end + 1;
        }
    }
    if (begin == 0 && whole.starts_with("void ")) {
        begin = 5;
    }
    return begin < end ? whole.substr(begin, end - begin) : whole;
}

std::string to_text(const Summary& summary) {
    const auto [submission, harness] = summary.submission_and_harness();
    const std::string own = join_parts(submission_parts(submission));
    const std::string others = join_parts(harness_parts(harness));
    const bool lacks_kernels = submission.kernels.empty() && !harness.kernels.empty();
    return join_parts({lacks_kernels ? "The submission launched no kernel.\n" : "", own,
                       others.empty() || own.empty()
                           ? ""
                           : "The rest is the harness's own work, such as making, copying and checking inputs.\n",
                       others});
}

}  // namespace kernelpad::tracing
