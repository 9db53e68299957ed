#include "launcher/results/variant_report.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>

#include "common/text/text.hpp"

namespace kernelpad {
namespace {

constexpr std::size_t k_failure_lines = 12;

// A compiler and a sanitizer begin with the cause, and a traceback ends with it.
std::string both_ends_of(std::string_view text) {
    std::vector<std::string_view> lines = split_lines(trim(text));
    if (lines.size() > k_failure_lines) {
        lines.erase(lines.begin() + k_failure_lines / 2, lines.end() - k_failure_lines / 2);
        lines.insert(lines.begin() + k_failure_lines / 2, "[...]");
    }
    return fmt::format("{}", fmt::join(lines, "\n"));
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

std::string first_failure(const std::vector<EvalResult>& runs) {
    const auto failed =
        std::ranges::find_if(runs, [](const EvalResult& run) { return run.verdict != Verdict::passed; });
    if (failed == runs.end()) {
        return {};
    }
    if (failed->verdict == Verdict::compile_error && failed->compilation) {
        return both_ends_of(failed->compilation->out + failed->compilation->err);
    }
    const std::vector<CaseResult> cases = failed->cases();
    if (const auto wrong = std::ranges::find(cases, "fail", &CaseResult::status); wrong != cases.end()) {
        return both_ends_of(fmt::format("{}\n{}", wrong->spec, wrong->message));
    }
    const bool has_output = failed->run && failed->run->err != failed->reason;
    return both_ends_of(fmt::format("{}\n{}", failed->reason, has_output ? failed->run->err : ""));
}

void add_variants(Document& document, const std::vector<VariantResult>& variants) {
    for (const VariantResult& variant : variants) {
        if (variant.verdict != Verdict::passed) {
            document.heading(fmt::format("{}: {}", variant.name, name_of(variant.verdict)), Document::Tone::bad);
            document.excerpt(first_failure(variant.runs));
        }
    }
    using enum Table::Align;
    Table table{{{"variant"}, {"time", right}, {"change", right}, {"bounds", right}, {""}}};
    const std::string nothing = "-";
    for (const VariantResult& variant : variants) {
        const std::optional<PairedChange> change = &variant == variants.data() ? std::nullopt : variant.change;
        const std::string_view mark = variant.verdict != Verdict::passed  ? name_of(variant.verdict)
                                      : change && variant.is_within_noise ? "within noise of the first"
                                      : change && !change->low_percent    ? "too few rounds to tell"
                                                                          : "";
        table.rows.push_back({variant.name, variant.time_ns ? format_nanoseconds(*variant.time_ns) : nothing,
                              format_change(change), format_bounds(change), std::string(mark)});
    }
    document.heading("Variants");
    document.table(std::move(table));
}

}  // namespace kernelpad
