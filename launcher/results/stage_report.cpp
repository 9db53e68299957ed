#include "launcher/results/stage_report.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "common/text/text.hpp"
#include "common/text/utf8.hpp"

namespace kernelpad {
namespace {

// A harness need not report a spec.
std::string case_label(const CaseResult& one) {
    return one.spec.empty() ? fmt::format("case {}", one.index) : one.spec;
}

// `unfinished` describes a case that has neither failed nor given what its stage asks for.
void add_failed_case(Document& document, const CaseResult& one, std::string_view unfinished) {
    document.line(
        one.has_failed() ? "FAIL  " + case_label(one) : fmt::format("....  {} ({})", case_label(one), unfinished),
        Document::Tone::bad);
    document.excerpt(one.message);
}

void add_tests(Document& document, const EvalResult& stage, const StageSummary& summary) {
    document.heading(summary.total_cases == 0
                         ? fmt::format("{}: {}", summary.title, name_of(stage.verdict))
                         : fmt::format("{}: {} of {} passed", summary.title, summary.passed_cases, summary.total_cases),
                     tone_of(stage.verdict));
    for (const CaseResult& one : shown_cases(stage)) {
        if (one.has_passed()) {
            document.line("pass  " + case_label(one));
            document.excerpt(one.message);
        } else {
            add_failed_case(document, one, "did not finish");
        }
    }
}

std::string time_or_dash(std::optional<double> nanoseconds) {
    return nanoseconds ? format_nanoseconds(*nanoseconds) : "-";
}

std::string format_bandwidth(double bytes_per_second) {
    const double rate = bytes_per_second / 1e9;
    return rate < 100 ? fmt::format("{:.3g} GB/s", rate) : fmt::format("{:.0f} GB/s", rate);
}

std::string format_operations(double per_second) {
    constexpr std::array prefixes{"", "k", "M", "G", "T", "P"};
    std::size_t prefix = 0;
    for (; per_second >= 999.5 && prefix + 1 < prefixes.size(); ++prefix) {
        per_second /= 1000;
    }
    return fmt::format("{:.3g} {}FLOP/s", per_second, prefixes.at(prefix));
}

// Adds a column if the task gives that amount for any of the table's cases.
void add_rate(Table& table, const std::vector<CaseResult>& cases, const std::string& title,
              std::optional<double> CaseWork::* amount, std::string (*format)(double)) {
    if (std::ranges::none_of(cases, [&](const CaseResult& one) { return (one.work.*amount).has_value(); })) {
        return;
    }
    table.columns.push_back({title, Table::Align::right});
    for (std::size_t row = 0; row < cases.size(); ++row) {
        const std::optional<double> rate = cases[row].per_second(cases[row].work.*amount);
        table.rows[row].push_back(rate ? format(*rate) : "-");
    }
}

void add_speedups(Table& table, const std::vector<CaseResult>& cases) {
    if (std::ranges::none_of(cases, [](const CaseResult& one) { return one.speedup.has_value(); })) {
        return;
    }
    table.columns.push_back({"speed-up", Table::Align::right});
    for (std::size_t row = 0; row < cases.size(); ++row) {
        table.rows[row].push_back(cases[row].speedup ? format_speedup(*cases[row].speedup) : "-");
    }
}

void add_benchmarks(Document& document, const EvalResult& stage, const StageSummary& summary) {
    document.heading(fmt::format("{}: {}", summary.title, name_of(stage.verdict)), tone_of(stage.verdict));

    using enum Table::Align;
    Table table{
        {{"case"}, {"mean ± error", right}, {"median", right}, {"best", right}, {"worst", right}, {"runs", right}}};
    std::vector<CaseResult> timed;
    std::vector<CaseResult> untimed;
    for (const CaseResult& one : shown_cases(stage)) {
        if (!one.is_timed()) {
            untimed.push_back(one);
            continue;
        }
        timed.push_back(one);
        table.rows.push_back({printable_line(case_label(one), k_name_width),
                              format_measurement(*one.mean, one.std_error), time_or_dash(one.median),
                              time_or_dash(one.best), time_or_dash(one.worst),
                              one.runs ? fmt::format("{:.0f}", *one.runs) : "-"});
    }
    add_rate(table, timed, "bandwidth", &CaseWork::bytes, format_bandwidth);
    add_rate(table, timed, "compute", &CaseWork::flops, format_operations);
    add_speedups(table, timed);
    if (!table.rows.empty()) {
        document.table(std::move(table));
    }
    for (const CaseResult& one : untimed) {
        add_failed_case(document, one, "no usable timing");
    }
}

}  // namespace

Document::Tone tone_of(Verdict verdict) {
    return verdict == Verdict::passed ? Document::Tone::good : Document::Tone::bad;
}

std::string format_measurement(double mean_ns, std::optional<double> error_ns) {
    if (!error_ns || !std::isfinite(*error_ns) || *error_ns <= 0 || !std::isfinite(mean_ns)) {
        return format_nanoseconds(mean_ns);
    }
    const TimeUnit unit = time_unit_for(mean_ns);
    const double mean = mean_ns / unit.nanoseconds;
    const double error = *error_ns / unit.nanoseconds;
    const int for_mean = mean < 10 ? 2 : mean < 100 ? 1 : 0;
    const int decimals = std::clamp(static_cast<int>(-std::floor(std::log10(error))), for_mean, 4);
    return fmt::format("{:.{}f} ± {:.{}f} {}", mean, decimals, error, decimals, unit.symbol);
}

void add_stage(Document& document, const EvalResult& stage, const StageSummary& summary) {
    // A newer runner's stage most likely has times.
    switch (stage.kind().value_or(StageKind::benchmark)) {
    case StageKind::compile:
        return;
    case StageKind::test:
        add_tests(document, stage, summary);
        return;
    case StageKind::benchmark:
    case StageKind::leaderboard:
        add_benchmarks(document, stage, summary);
        return;
    case StageKind::profile:
        add_profile_run(document, stage, summary);
        return;
    }
}

void add_harness_output(Document& document, const RunResult& run) {
    for (const auto& [label, text] : {std::pair{"stdout:", &run.out}, std::pair{"stderr:", &run.err}}) {
        if (!trim(*text).empty()) {
            document.line(label);
            document.excerpt(*text);
        }
    }
}

}  // namespace kernelpad
