#include <cmath>
#include <memory>

#include "launcher/cli/output_format.hpp"
#include "launcher/cli/verbs.hpp"
#include "launcher/report/reports.hpp"

namespace kernelpad {
namespace {

struct CompareOptions {
    std::string base;
    std::string fresh;
    double threshold_percent = 5;
    std::optional<std::string> format;
};

ExitCode compare_files(const CompareOptions& options, Console& console) {
    const OutputFormat format = parse_format(options.format);
    if (!std::isfinite(options.threshold_percent) || options.threshold_percent < 0) {
        throw bad_input("--threshold must be a percentage of 0 or more");
    }
    const Measurements base = load_measurements(options.base);
    const Comparison comparison = compare(base, load_measurements(options.fresh), options.threshold_percent);
    if (console.wants_json()) {
        console.print_json(to_json(comparison));
    } else {
        print_document(describe_comparison(comparison), format, console);
    }
    return comparison.passed() ? ExitCode::passed : ExitCode::submission_failed;
}

}  // namespace

Action verbs::compare(Flags& flags) {
    const auto options = std::make_shared<CompareOptions>();
    flags.argument("BASE", options->base, "A result, a records file or a folder of records");
    flags.argument("NEW", options->fresh, "Likewise");
    flags.option("--threshold", "PERCENT", options->threshold_percent, "How much slower a case may get; by default 5");
    add_format_flag(flags, options->format);
    flags.examples({
        "kernelpad compare before.json after.json",
        "kernelpad compare baseline/ records/ --threshold 2 --format markdown",
    });
    return [options](Console& console) { return compare_files(*options, console); };
}

}  // namespace kernelpad
