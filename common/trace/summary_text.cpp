#include <fmt/format.h>

#include "common/text/table.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "common/trace/summary.hpp"

namespace kernelpad::tracing {
namespace {

constexpr std::size_t k_rows_shown = 10;
constexpr std::size_t k_kernels_advised = 3;
constexpr std::size_t k_advice_shown = 3;
constexpr std::size_t k_name_width = 60;
constexpr std::size_t k_text_width = 100;

using Rows = std::vector<KernelSummary>;

std::span<const KernelSummary> top_rows(const Rows& rows) {
    return std::span(rows).first(std::min(rows.size(), k_rows_shown));
}

Table titled_table(const std::string& title, const std::vector<std::string>& numbers) {
    Table table{.columns = {{title}}};
    for (const std::string& column : numbers) {
        table.columns.push_back({column, Table::Align::right});
    }
    return table;
}

std::string time_table(const std::string& title, const Rows& rows, bool are_kernels = false) {
    if (rows.empty()) {
        return {};
    }
    Table table = titled_table(title, {"Calls", "Total", "Mean"});
    double sum = 0;
    for (const KernelSummary& row : rows) {
        sum += static_cast<double>(row.total_ns);
    }
    if (are_kernels) {
        table.columns.push_back({"Share", Table::Align::right});
    }
    for (const KernelSummary& row : top_rows(rows)) {
        const auto total = static_cast<double>(row.total_ns);
        table.rows.push_back({printable_line(are_kernels ? short_kernel_name(row.name) : row.name, k_name_width),
                              std::to_string(row.calls), format_nanoseconds(total),
                              format_nanoseconds(total / static_cast<double>(row.calls))});
        if (are_kernels) {
            table.rows.back().push_back(fmt::format("{:.1f}%", sum > 0 ? 100 * total / sum : 0));
        }
    }
    const std::size_t rest = rows.size() - table.rows.size();
    return to_text(table) + (rest > 0 ? fmt::format("and {} more\n", rest) : "");
}

std::optional<double> number_in(const json::object& object, std::string_view key) {
    const json::value* value = object.if_contains(key);
    return value != nullptr && value->is_number() ? std::optional(value->to_number<double>()) : std::nullopt;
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
    Rows kernels = summary.kernels();
    std::vector<std::string> parts{time_table("Harness step", summary.harness_steps()),
                                   time_table("Kernel", kernels, true), time_table("Copy", summary.copies()),
                                   time_table("Host call (with the calls inside it)", summary.host_calls())};
    std::erase_if(kernels, [](const KernelSummary& kernel) { return !kernel.details.contains("replay_ns"); });
    parts.push_back(counter_table(kernels));
    for (std::size_t i = 0; i < std::min(kernels.size(), k_kernels_advised); ++i) {
        parts.push_back(advice_for(kernels[i]));
    }
    std::erase(parts, "");
    return fmt::format("{}", fmt::join(parts, "\n"));
}

}  // namespace kernelpad::tracing
