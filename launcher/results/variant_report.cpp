#include "launcher/results/variant_report.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "launcher/results/stage_report.hpp"

namespace kernelpad {
namespace {

std::string speedup_or_dash(const std::optional<Speedup>& speedup) {
    return speedup ? format_speedup(*speedup) : "-";
}

}  // namespace

std::string format_change(const std::optional<PairedChange>& change) {
    return change ? fmt::format("{:+.1f}%", change->percent) : "-";
}

std::string format_bounds(const std::optional<PairedChange>& change) {
    return change && change->low_percent && change->high_percent
               ? fmt::format("{:+.1f}% to {:+.1f}%", *change->low_percent, *change->high_percent)
               : "-";
}

void add_failure(Document& document, const JobFailure& failure) {
    document.lines(failure.cause);
    document.excerpt(failure.detail);
}

void add_variants(Document& document, const std::vector<VariantResult>& variants, const Summary& summary) {
    // One mistake in a file fails it with each of its values, and one traceback explains them all.
    std::set<std::string_view> explained;
    for (const JobFailure& failure : summary.failures) {
        if (!failure.variant) {
            continue;
        }
        document.heading(fmt::format("{}: {}", *failure.variant, name_of(failure.verdict)), Document::Tone::bad);
        if (failure.detail_kind == DetailKind::traceback && !explained.insert(failure.cause).second) {
            document.lines(failure.cause);
        } else {
            add_failure(document, failure);
        }
    }
    using enum Table::Align;
    Table table{{{"variant"}, {"time", right}, {"change", right}, {"bounds", right}, {""}}};
    for (std::size_t i = 0; i < variants.size(); ++i) {
        const VariantResult& variant = variants[i];
        const std::optional<PairedChange> change = i == 0 ? std::nullopt : variant.change;
        table.rows.push_back(
            {variant.name, variant.time_ns ? format_nanoseconds(*variant.time_ns) : "-", format_change(change),
             format_bounds(change),
             variant.verdict == Verdict::passed ? summary.variant_notes.at(i) : std::string(name_of(variant.verdict))});
    }
    if (std::ranges::any_of(variants, [](const VariantResult& variant) { return variant.speedup.has_value(); })) {
        table.columns.insert(table.columns.begin() + 2, {"speed-up", right});
        for (std::size_t i = 0; i < variants.size(); ++i) {
            table.rows[i].insert(table.rows[i].begin() + 2, speedup_or_dash(variants[i].speedup));
        }
    }
    document.heading("Variants");
    document.table(std::move(table));
}

void add_candidates(Document& document, const std::vector<CandidateResult>& candidates, const Summary& summary) {
    using enum Table::Align;
    Table table{{{"task"}, {"submission"}, {"label"}, {"verdict"}, {"time", right}, {"speed-up", right}, {"reason"}}};
    for (const CandidateResult& one : candidates) {
        table.rows.push_back({printable_line(one.task, k_name_width), printable_line(one.submission, k_name_width),
                              printable_line(one.label, k_name_width), std::string(name_of(one.verdict)),
                              one.time_ns ? format_nanoseconds(*one.time_ns) : "-", speedup_or_dash(one.speedup),
                              printable_line(one.reason, k_name_width)});
    }
    document.heading(summary.batch_note);
    document.table(std::move(table));
}

}  // namespace kernelpad
