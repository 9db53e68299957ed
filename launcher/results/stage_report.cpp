#include "launcher/results/stage_report.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "common/text/text.hpp"
#include "common/text/utf8.hpp"

namespace kernelpad {
namespace {

// A private run has no specs.
std::string case_label(const CaseResult& one) {
    return one.spec.empty() ? fmt::format("case {}", one.index) : one.spec;
}

void add_case_line(Document& document, const CaseResult& one) {
    if (one.status == "pass") {
        document.line("pass  " + case_label(one));
    } else {
        document.line((one.status.empty() ? "....  " : "FAIL  ") + case_label(one) +
                          (one.status.empty() ? " (did not finish)" : ""),
                      Document::Tone::bad);
    }
    document.excerpt(one.message);
}

void add_tests(Document& document, const EvalResult& stage) {
    const std::vector<CaseResult> cases = case_results(stage.run->result, StageKind::test);
    const std::string count(stage.run->result.find("test-count").value_or(""));
    document.heading(cases.empty()
                         ? fmt::format("Tests: {}", name_of(stage.verdict))
                         : fmt::format("Tests: {} of {} passed", std::ranges::count(cases, "pass", &CaseResult::status),
                                       count.empty() ? std::to_string(cases.size()) : count),
                     tone_of(stage.verdict));
    for (const CaseResult& one : cases) {
        add_case_line(document, one);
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

// A column, if the task gives that amount for any of the table's cases.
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

void add_benchmarks(Document& document, const EvalResult& stage) {
    const std::string title = stage.kind() ? row_of(*stage.kind()).title : stage.key;
    document.heading(fmt::format("{}: {}", title, name_of(stage.verdict)), tone_of(stage.verdict));

    using enum Table::Align;
    Table table{
        {{"case"}, {"mean ± error", right}, {"median", right}, {"best", right}, {"worst", right}, {"runs", right}}};
    std::vector<CaseResult> timed;
    std::vector<CaseResult> untimed;
    for (const CaseResult& one : stage.cases()) {
        if (!one.mean || one.status == "fail") {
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
    if (!table.rows.empty()) {
        document.table(std::move(table));
    }
    for (const CaseResult& one : untimed) {
        add_case_line(document, one);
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

void add_stage(Document& document, const EvalResult& stage) {
    // A newer runner's stage most likely has times.
    switch (stage.kind().value_or(StageKind::benchmark)) {
    case StageKind::compile:
        return;
    case StageKind::test:
        add_tests(document, stage);
        return;
    case StageKind::benchmark:
    case StageKind::leaderboard:
        add_benchmarks(document, stage);
        return;
    case StageKind::profile:
        add_profile_run(document, stage);
        return;
    }
}

void add_harness_output(Document& document, const EvalResult& stage, WithReason with_reason) {
    const RunResult& run = *stage.run;
    if (with_reason == WithReason::yes && !stage.reason.empty()) {
        document.line(stage.reason, Document::Tone::bad);
    } else if (stage.reason.empty() && stage.verdict == Verdict::crashed) {
        document.line(fmt::format("the harness ended with code {}", run.exit_code), Document::Tone::bad);
    }
    for (const auto& [label, text] : {std::pair{"stdout:", &run.out}, std::pair{"stderr:", &run.err}}) {
        if (!trim(*text).empty()) {
            document.line(label);
            document.excerpt(*text);
        }
    }
}

}  // namespace kernelpad
