#include "launcher/results/variant_report.hpp"

#include <fmt/format.h>

#include "common/text/text.hpp"

namespace kernelpad {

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
    // The cause already quotes a message of one line.
    document.excerpt(failure.cause.ends_with(failure.detail) ? "" : failure.detail);
}

void add_variants(Document& document, const std::vector<VariantResult>& variants, const Summary& summary) {
    for (const JobFailure& failure : summary.failures) {
        if (failure.variant) {
            document.heading(fmt::format("{}: {}", *failure.variant, name_of(failure.verdict)), Document::Tone::bad);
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
    document.heading("Variants");
    document.table(std::move(table));
}

}  // namespace kernelpad
