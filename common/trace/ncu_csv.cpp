#include <array>
#include <cmath>

#include <fmt/format.h>

#include "common/json/json.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "common/trace/formats.hpp"
#include "common/trace/missing_figures.hpp"

namespace kernelpad::tracing {
namespace {

constexpr std::size_t k_max_advice = 8;
constexpr std::size_t k_max_advice_length = 1500;

struct NcuAdvice {
    std::string rule;
    std::string text;
    std::optional<double> speedup_percent;
};

// The figures are in base units, such as nanoseconds and bytes.
struct NcuLaunch {
    std::string id;
    std::string name;
    std::string device;
    std::string grid;
    std::string block;
    std::optional<double> duration, compute, memory, occupancy, theoretical_occupancy, registers, static_shared,
        dynamic_shared, blocks, threads_per_block;
    std::vector<NcuAdvice> advice;
};

// The details page shows a metric's label, which releases have changed. The raw page shows its name, which was
// another on GPUs before Volta. Both lists begin with the newest.
struct NcuMetric {
    std::optional<double> NcuLaunch::* value;
    std::array<std::string_view, 3> labels;
    std::array<std::string_view, 2> names;

    [[nodiscard]] bool is_called(std::string_view text) const {
        return !text.empty() && (std::ranges::count(labels, text) > 0 || std::ranges::count(names, text) > 0);
    }
    [[nodiscard]] bool has_unit() const {
        return value != &NcuLaunch::blocks && value != &NcuLaunch::threads_per_block;
    }
};

constexpr std::array<NcuMetric, 10> k_ncu_metrics{{
    {&NcuLaunch::duration, {"Duration"}, {"gpu__time_duration.sum", "gpu__time_duration"}},
    {&NcuLaunch::compute,
     {"Compute (SM) Throughput", "Compute (SM) [%]", "SM [%]"},
     {"sm__throughput.avg.pct_of_peak_sustained_elapsed", "sm__sol_pct"}},
    {&NcuLaunch::memory,
     {"Memory Throughput", "Memory [%]"},
     {"gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed", "gpu__compute_memory_sol_pct"}},
    {&NcuLaunch::occupancy,
     {"Achieved Occupancy"},
     {"sm__warps_active.avg.pct_of_peak_sustained_active", "sm__active_warps_avg_per_active_cycle_pct"}},
    {&NcuLaunch::theoretical_occupancy, {"Theoretical Occupancy"}, {"sm__maximum_warps_per_active_cycle_pct"}},
    {&NcuLaunch::registers, {"Registers Per Thread"}, {"launch__registers_per_thread"}},
    {&NcuLaunch::static_shared, {"Static Shared Memory Per Block"}, {"launch__shared_mem_per_block_static"}},
    {&NcuLaunch::dynamic_shared, {"Dynamic Shared Memory Per Block"}, {"launch__shared_mem_per_block_dynamic"}},
    {&NcuLaunch::blocks, {"Grid Size"}, {"launch__grid_size"}},
    {&NcuLaunch::threads_per_block, {"Block Size"}, {"launch__block_size"}},
}};

// Without --print-units base, ncu scales each value as it sees fit.
std::optional<double> base_units_in(std::string_view unit) {
    constexpr std::pair<std::string_view, double> units[] = {
        {"ns", 1},        {"nsecond", 1},  {"us", 1e3},     {"usecond", 1e3}, {"ms", 1e6},
        {"msecond", 1e6}, {"s", 1e9},      {"second", 1e9}, {"byte", 1},      {"Kbyte", 1e3},
        {"Mbyte", 1e6},   {"register", 1}, {"%", 1}};
    const auto* found = std::ranges::find(units, unit.substr(0, unit.find('/')), [](auto& pair) { return pair.first; });
    return found == std::end(units) ? std::nullopt : std::optional(found->second);
}

class NcuReader {
public:
    NcuReader(CsvReader& csv, Trace& trace, SourceId source) : m_csv(csv), m_trace(trace), m_source(source) {}

    void read(const fs::path& file) {
        const bool is_raw_page = m_metric == std::string::npos;
        if (is_raw_page) {
            read_raw_units();
        }
        while (m_csv.next_row()) {
            if (!is_raw_page && is_aside()) {
                continue;
            }
            m_csv.require_fields(is_raw_page || m_value == std::string::npos ? std::nullopt : std::optional(m_value));
            if (!m_launch || m_launch->id != m_csv.id(m_id)) {
                finish_launch();
                start_launch();
            }
            is_raw_page ? read_raw_row() : read_details_row();
        }
        finish_launch();
        m_missing.warn(m_trace, file);
    }

private:
    using Column = CsvReader::Column;

    // With --print-details, ncu puts sentences and small tables between the rows, such as one of NUMA nodes. Each
    // begins with a line that has no launch's ID, and all of its lines are too short to hold a metric.
    bool is_aside() {
        const bool is_short = m_csv.field_count() <= m_value;
        m_is_in_aside = is_short && (m_is_in_aside || !parse_number<std::uint64_t>(m_csv.id(m_id)));
        return m_is_in_aside;
    }

    void read_raw_units() {
        if (!m_csv.next_row() || !m_csv.id(m_id).empty()) {
            throw m_csv.error("the row of units is missing");
        }
        for (const NcuMetric& metric : k_ncu_metrics) {
            const Column column = m_csv.column({metric.names[0], metric.names[1]});
            m_raw_columns.emplace_back(column, m_csv.text(column));
        }
    }

    void read_raw_row() {
        for (std::size_t i = 0; i < k_ncu_metrics.size(); ++i) {
            set(k_ncu_metrics[i], m_raw_columns[i].first, m_raw_columns[i].second);
        }
    }

    void read_details_row() {
        std::string_view name = m_csv.text(m_metric);
        // With --print-metric-name label-name, the field reads "Duration (gpu__time_duration.sum)".
        if (name.ends_with(')') && contains(name, "__")) {
            name.remove_suffix(1);
            name.remove_prefix(name.rfind('(') + 1);
        }
        for (const NcuMetric& metric : k_ncu_metrics) {
            // A second "Memory Throughput" is in bytes per second.
            const bool is_namesake = metric.value == &NcuLaunch::memory && m_csv.text(m_unit) != "%";
            if (metric.is_called(name) && !is_namesake) {
                set(metric, m_value, m_csv.text(m_unit));
            }
        }
        const std::string type = to_lower(m_csv.text(m_rule_type));
        if ((type == "opt" || type == "wrn") && !m_csv.text(m_rule_text).empty()) {
            add_advice();
        }
    }

    void set(const NcuMetric& metric, Column column, std::string_view unit) {
        const std::optional<double> scale = metric.has_unit() ? base_units_in(unit) : 1;
        const bool is_whole = scale == 1.0 && unit != "%";
        if (const std::optional<double> value = is_whole ? m_csv.count(column) : m_csv.decimal(column)) {
            if (!scale || *value < 0 || *value * *scale > 1e15) {
                throw m_csv.error(
                    fmt::format("{} cannot be {} '{}'", metric.labels[0], *value, printable_line(unit, 20)));
            }
            (*m_launch).*metric.value = *value * *scale;
        }
    }

    // The list is kept with the most promising advice first.
    void add_advice() {
        std::vector<NcuAdvice>& advice = m_launch->advice;
        NcuAdvice item{printable_line(m_csv.text(m_rule), 100),
                       printable_line(m_csv.text(m_rule_text), k_max_advice_length), m_csv.decimal(m_speedup)};
        const auto place =
            std::ranges::upper_bound(advice, item.speedup_percent, std::greater<>(), &NcuAdvice::speedup_percent);
        advice.insert(place, std::move(item));
        advice.resize(std::min(advice.size(), k_max_advice));
    }

    // Turns "(256, 1, 1)" into a JSON array. Anything else gives an empty string.
    [[nodiscard]] std::string dimensions(Column column) const {
        std::string digits(m_csv.text(column));
        std::erase_if(digits, [](char c) { return c == '(' || c == ')' || c == ' '; });
        std::vector<std::uint64_t> sizes;
        for (const std::string_view part : split(digits, ',')) {
            const std::optional<std::uint64_t> size = parse_number<std::uint64_t>(part);
            if (!size) {
                return "";
            }
            sizes.push_back(*size);
        }
        return sizes.size() == 3 ? fmt::format("[{}]", fmt::join(sizes, ",")) : "";
    }

    void start_launch() {
        if (!m_csv.integer(m_id) || m_csv.text(m_name).empty()) {
            throw m_csv.error("the row has no ID or no Kernel Name");
        }
        m_launch = {.id = std::string(m_csv.id(m_id)),
                    .name = std::string(m_csv.text(m_name)),
                    .device = std::string(m_csv.id(m_device)),
                    .grid = dimensions(m_grid),
                    .block = dimensions(m_block)};
    }

    JsonText number(std::optional<double> value) {
        return value ? m_texts.keep(fmt::format("{}", std::round(*value * 100) / 100)) : JsonText();
    }

    // Older releases have no column with the three dimensions, and give only their product as a metric.
    JsonText dimensions_or_total(const std::string& dimensions, std::optional<double> total) {
        return dimensions.empty() && total ? m_texts.triple(std::llround(*total), 1, 1) : JsonText(dimensions);
    }

    JsonText advice_json() {
        json::array items;
        for (const NcuAdvice& advice : m_launch->advice) {
            json::object item{{"rule", advice.rule}, {"text", advice.text}};
            if (advice.speedup_percent) {
                item["speedup_percent"] = *advice.speedup_percent;
            }
            items.push_back(std::move(item));
        }
        return items.empty() ? JsonText() : m_texts.keep(write_json(items));
    }

    void finish_launch() {
        if (!m_launch) {
            return;
        }
        const NcuLaunch& launch = *m_launch;
        if (!launch.duration) {
            throw bad_input(fmt::format("launch {} has no Duration", launch.id),
                            "collect the section SpeedOfLight or the metric gpu__time_duration.sum");
        }
        m_texts.clear();
        const std::optional<double> shared =
            launch.static_shared ? std::optional(*launch.static_shared + launch.dynamic_shared.value_or(0))
                                 : std::nullopt;
        const Event event{.name = launch.name,
                          .category = k_replay_category,
                          .track = m_trace.tracks.track_id(m_source, "Nsight Compute (replayed, end to end)",
                                                           launch.device.empty() ? "GPU" : "GPU " + launch.device),
                          .start_ns = m_next_start_ns,
                          .duration_ns = std::llround(*launch.duration),
                          .detail = Kernel{.grid = {dimensions_or_total(launch.grid, launch.blocks)},
                                           .block = {dimensions_or_total(launch.block, launch.threads_per_block)},
                                           .registers = {number(launch.registers)},
                                           .shared_bytes = {number(shared)},
                                           .occupancy = {number(launch.occupancy)},
                                           .theoretical_occupancy = {number(launch.theoretical_occupancy)},
                                           .compute_throughput = {number(launch.compute)},
                                           .memory_throughput = {number(launch.memory)},
                                           .advice = {advice_json()}}};
        m_missing.note(event);
        m_trace.add(event);
        m_next_start_ns = event.end_ns();
    }

    CsvReader& m_csv;
    Trace& m_trace;
    SourceId m_source;
    ArgTexts m_texts;
    std::optional<NcuLaunch> m_launch;
    std::int64_t m_next_start_ns = 0;
    bool m_is_in_aside = false;
    MissingFigures m_missing{{"grid", "block", "registers per thread", "shared memory", "achieved occupancy %",
                              "theoretical occupancy %", "compute throughput %", "memory throughput %"}};
    // For each of k_ncu_metrics, this holds its column and its unit on the raw page.
    std::vector<std::pair<Column, std::string>> m_raw_columns;

    Column m_id = m_csv.required_column({"ID"});
    Column m_name = m_csv.required_column({"Kernel Name"});
    Column m_device = m_csv.column({"Device"});
    Column m_grid = m_csv.column({"Grid Size"});
    Column m_block = m_csv.column({"Block Size"});
    Column m_metric = m_csv.column({"Metric Name"});
    Column m_unit = m_csv.column({"Metric Unit"});
    Column m_value = m_csv.column({"Metric Value"});
    Column m_rule = m_csv.column({"Rule Name"});
    Column m_rule_type = m_csv.column({"Rule Type"});
    Column m_rule_text = m_csv.column({"Rule Description"});
    Column m_speedup = m_csv.column({"Estimated Speedup"});
};

}  // namespace

void read_ncu_csv(CsvReader& csv, Trace& trace, SourceId source, const fs::path& file) {
    NcuReader(csv, trace, source).read(file);
}

}  // namespace kernelpad::tracing
