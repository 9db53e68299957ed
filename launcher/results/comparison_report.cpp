#include <fmt/format.h>

#include "common/text/text.hpp"
#include "launcher/results/reports.hpp"

namespace kernelpad {
namespace {

std::string signed_percent(double percent) {
    return fmt::format("{:+.1f}%", percent);
}

Table comparison_table(const Comparison& comparison) {
    using enum Table::Align;
    Table table{{{"case"}, {"before", right}, {"after", right}, {"change", right}, {"noise", right}, {""}}};
    for (const ComparedCase& one : comparison.cases) {
        table.rows.push_back({one.label, format_nanoseconds(one.before_ns), format_nanoseconds(one.after_ns),
                              signed_percent(one.change_percent()), fmt::format("±{:.1f}%", one.noise_percent),
                              one.change == Change::same ? "" : std::string(name_of(one.change))});
    }
    const ComparedCase mean = comparison.geometric_mean();
    table.rows.push_back({"geometric mean", format_nanoseconds(mean.before_ns), format_nanoseconds(mean.after_ns),
                          signed_percent(mean.change_percent())});
    return table;
}

std::string conclusion_of(const Comparison& comparison) {
    const std::string rule = fmt::format("slower by more than {:g}%", comparison.threshold_percent);
    const std::size_t total = comparison.cases.size();
    std::vector<std::string> sentences;
    if (comparison.failure) {
        sentences.push_back(fmt::format("The new job failed: {}", name_of(*comparison.failure)));
    }
    if (const std::size_t slower = comparison.count(Change::slower); slower > 0) {
        sentences.push_back(fmt::format("Regression: {} of {} cases {} and the noise", slower, total, rule));
    }
    if (const std::size_t undecided = comparison.count(Change::undecided); undecided > 0) {
        sentences.push_back(
            fmt::format("Undecided: {} of {} cases {}, but within the noise; measure again", undecided, total, rule));
    }
    if (!comparison.missing_jobs.empty()) {
        sentences.push_back(fmt::format("Not measured again: {}", fmt::join(comparison.missing_jobs, ", ")));
    }
    if (sentences.empty()) {
        const std::size_t missing = comparison.missing_cases.size();
        return fmt::format(
            "No regression: no case is {}{}", rule,
            missing > 0 ? fmt::format("; {} of the base's {} cases not compared", missing, missing + total) : "");
    }
    return fmt::format("{}", fmt::join(sentences, ". "));
}

json::object timing_change_json(const ComparedCase& one) {
    return {{"before_ns", one.before_ns}, {"after_ns", one.after_ns}, {"change_percent", one.change_percent()}};
}

json::object compared_case_json(const ComparedCase& one) {
    json::object object{{"case", one.label}, {"status", name_of(one.change)}, {"noise_percent", one.noise_percent}};
    const json::object timing = timing_change_json(one);
    object.insert(timing.begin(), timing.end());
    return object;
}

}  // namespace

Document describe_comparison(const Comparison& comparison) {
    Document document;
    if (!comparison.cases.empty()) {
        document.table(comparison_table(comparison));
    }
    for (const std::string& label : comparison.new_cases) {
        document.line("new case: " + label);
    }
    for (const std::string& label : comparison.missing_cases) {
        document.line("missing case: " + label, Document::Tone::warning);
    }
    for (const std::string& warning : comparison.warnings) {
        document.warning(warning);
    }
    if (!comparison.missing_jobs.empty()) {
        document.detail("hint", "a job that failed writes no records; name one that is gone on purpose with --removed");
    }
    document.heading(conclusion_of(comparison), comparison.passed() ? Document::Tone::good : Document::Tone::bad);
    return document;
}

json::object to_json(const Comparison& comparison) {
    return {
        {"passed", comparison.passed()},
        {"threshold_percent", comparison.threshold_percent},
        {"new_verdict", name_of(comparison.failure.value_or(Verdict::passed))},
        {"cases", json_array(comparison.cases, compared_case_json)},
        {"geometric_mean",
         comparison.cases.empty() ? json::value() : json::value(timing_change_json(comparison.geometric_mean()))},
        {"new_cases", json_array(comparison.new_cases)},
        {"missing_cases", json_array(comparison.missing_cases)},
        {"missing_jobs", json_array(comparison.missing_jobs)},
        {"warnings", json_array(comparison.warnings)},
    };
}

}  // namespace kernelpad
