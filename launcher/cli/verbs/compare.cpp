#include <cmath>
#include <memory>

#include "common/text/text.hpp"
#include "launcher/cli/output_format.hpp"
#include "launcher/cli/result_source.hpp"
#include "launcher/cli/verbs.hpp"
#include "launcher/results/reports.hpp"

namespace kernelpad {
namespace {

struct CompareOptions {
    std::string base;
    std::string fresh;
    double threshold_percent = 5;
    std::vector<std::string> removed;
    std::optional<std::string> format;
    // These flags apply to both sides, so their `run` stays empty.
    RunFlags source;
};

Measurements load_side(const std::string& name, RunFlags source, Console& console) {
    source.run = name;
    // --local applies only to ids, since the other side may be a link.
    source.local = source.local && !contains(name, "://");
    const std::optional<Result> result = find_result(source, false, console);
    return result ? measurements_of(*result, name) : load_measurements(local_path_of(name));
}

ExitCode compare_files(const CompareOptions& options, Console& console) {
    const OutputFormat format = parse_format(options.format);
    if (!std::isfinite(options.threshold_percent) || options.threshold_percent < 0) {
        throw bad_input("--threshold must be a percentage of 0 or more");
    }
    const Measurements base = load_side(options.base, options.source, console);
    const Measurements fresh = load_side(options.fresh, options.source, console);
    const Comparison comparison = compare(base, fresh, options.threshold_percent, options.removed);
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
    flags.argument("BASE", options->base, "A result, as `report` takes it, a records file or a folder of records");
    flags.argument("NEW", options->fresh, "The result or records to compare with BASE");
    flags.option("--threshold", "PERCENT", options->threshold_percent, "How much slower a case may get; by default 5");
    flags.option("--removed", "NAME", options->removed,
                 "A task or hardware of BASE that is gone on purpose; repeatable");
    add_format_flag(flags, options->format);
    add_source_flags(flags, options->source);
    flags.examples({
        "kernelpad compare before.json after.json",
        "kernelpad compare @7 @last",
        "kernelpad compare baseline/ records/ --threshold 2 --format markdown",
    });
    return [options](Console& console) { return compare_files(*options, console); };
}

}  // namespace kernelpad
