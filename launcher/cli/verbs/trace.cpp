#include <algorithm>
#include <cmath>
#include <memory>
#include <set>

#include <fmt/format.h>

#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "common/trace/trace_id.hpp"
#include "common/trace/writer.hpp"
#include "launcher/cli/verbs.hpp"
#include "launcher/traces/profile_files.hpp"

namespace kernelpad::verbs {
namespace {

struct TraceOptions {
    std::vector<std::string> inputs;
    std::optional<std::string> output;
    std::string trace_id = "{uuid}";
    std::string metadata = "all";
    double metadata_budget_mib = static_cast<double>(tracing::k_default_metadata_budget) / k_mib;
};

tracing::WriteOptions write_options_from(const TraceOptions& options) {
    if (!options.output || options.output->empty() || options.output == "-") {
        throw bad_input("there is no output file", "add -o trace.json.gz");
    }
    if (fs::is_directory(*options.output)) {
        throw bad_input(fmt::format("the output {} is a folder", *options.output),
                        "name a file, such as trace.json.gz");
    }
    if (options.trace_id.empty() || options.trace_id.size() > k_max_trace_id_bytes) {
        throw bad_input(fmt::format("a trace id must have 1 to {} bytes", k_max_trace_id_bytes));
    }
    if (std::isnan(options.metadata_budget_mib) || options.metadata_budget_mib < 0 ||
        options.metadata_budget_mib > 1e9) {
        throw bad_input("--metadata-budget must be from 0 to 1000000000");
    }
    return {.trace_id = tracing::expand_trace_id(options.trace_id, 0),
            .metadata = parse_metadata_groups(options.metadata),
            .metadata_budget = static_cast<std::uint64_t>(options.metadata_budget_mib * k_mib)};
}

std::vector<fs::path> trace_inputs(const TraceOptions& options) {
    std::vector<fs::path> files;
    std::set<fs::path> seen;
    std::error_code unknown;
    for (const fs::path input : options.inputs) {
        for (const fs::path& file : fs::is_directory(input, unknown) ? profile_files_in(input) : std::vector{input}) {
            if (fs::equivalent(file, *options.output, unknown)) {
                throw bad_input(fmt::format("{} is both input and output", file.string()), "choose another output");
            }
            if (seen.insert(fs::absolute(file).lexically_normal()).second) {
                files.push_back(file);
            }
        }
    }
    return files;
}

ExitCode convert_trace(const TraceOptions& options, Console& console) {
    const tracing::WriteOptions write_options = write_options_from(options);
    tracing::Trace trace(fs::temp_directory_path());
    read_profile_files(trace, trace_inputs(options),
                       [&](const fs::path& file) { console.status("Reading " + file.string()); });

    console.status("Writing " + *options.output);
    tracing::WriteReport report = write_trace(trace, *options.output, write_options);
    const std::string summary = to_text(report.summary);
    if (trace.event_count == 0) {
        report.warnings.emplace_back("the input holds no events, so the trace is empty");
    } else if (summary.empty()) {
        report.warnings.emplace_back(
            "no event has the category of a kernel, a copy or a host call, so there is no table");
    }
    if (console.wants_json()) {
        const auto kernel_json = [](const KernelSummary& kernel) { return to_json(kernel); };
        console.print_json({{"trace_id", write_options.trace_id},
                            {"kernels", json_array(report.summary.kernels(), kernel_json)},
                            {"dropped_metadata", json_array(report.dropped_metadata)},
                            {"warnings", json_array(report.warnings)}});
        return ExitCode::passed;
    }
    console.warn(report.warnings);
    if (!report.dropped_metadata.empty()) {
        console.warning(fmt::format("metadata over the budget was left out: {}; see --metadata-budget",
                                    fmt::join(report.dropped_metadata, ", ")));
    }
    const std::string command[] = {"kernelpad", "view", *options.output};
    console.print(fmt::format("{}{}Trace id  {}\nOpen it   {}\n", summary, summary.empty() ? "" : "\n",
                              printable_line(write_options.trace_id), printable_line(shell_join(command))));
    return ExitCode::passed;
}

}  // namespace

Action trace(Flags& flags) {
    const auto options = std::make_shared<TraceOptions>();
    flags.argument("INPUT", options->inputs,
                   "A file from PyTorch, rocprofv3, ncu --csv or nsys export, or a folder of them");
    flags.option("-o,--output", "OUT", options->output, "The trace to write; gzip if its name ends in .gz");
    flags.option("--trace-id", "TEMPLATE", options->trace_id, "The trace's id; {uuid} stands for a new UUID");
    flags.option("--trace-metadata", "LIST", options->metadata,
                 "all (the default), none, or some of: " + enum_choices<MetadataGroup>());
    flags.option("--metadata-budget", "MIB", options->metadata_budget_mib,
                 "Leave out the costliest metadata groups beyond this size (default 256)");
    flags.examples({"kernelpad trace rank0.json.gz rank1.json.gz -o trace.json.gz",
                    "kernelpad trace rocprof-output/ -o trace.json.gz --trace-metadata launch,resources"});
    return [options](Console& console) { return convert_trace(*options, console); };
}

}  // namespace kernelpad::verbs
