#include <algorithm>
#include <cmath>
#include <memory>
#include <set>

#include <fmt/format.h>

#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "common/trace/readers.hpp"
#include "common/trace/trace_id.hpp"
#include "common/trace/writer.hpp"
#include "launcher/cli/verbs.hpp"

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

// rocprofv3 writes a folder, with another inside it for each host.
std::vector<fs::path> profiler_files_in(const fs::path& folder) {
    std::vector<fs::path> files;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
        const fs::path& file = entry.path();
        const std::string name = file.extension() == ".gz" ? file.stem() : file.filename();
        // An archive made on macOS has a hidden twin of each file.
        if (entry.is_regular_file() && !name.starts_with("._") &&
            (name.ends_with("_trace.csv") || name.ends_with(".pt.trace.json"))) {
            files.push_back(file);
        }
    }
    if (files.empty()) {
        throw bad_input(fmt::format("{} holds no *_trace.csv or *.pt.trace.json", folder.string()),
                        "name the files themselves");
    }
    std::ranges::sort(files);
    return files;
}

std::vector<fs::path> trace_inputs(const TraceOptions& options) {
    std::vector<fs::path> files;
    std::set<fs::path> seen;
    std::error_code unknown;
    for (const fs::path input : options.inputs) {
        for (const fs::path& file : fs::is_directory(input, unknown) ? profiler_files_in(input) : std::vector{input}) {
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

void read_trace_inputs(const std::vector<fs::path>& files, tracing::Trace& trace, Console& console) {
    tracing::ReadAllowance unlimited;
    for (const fs::path& file : files) {
        console.status("Reading " + file.string());
        const std::string name = file.filename();
        const tracing::ReadOptions options{.label = files.size() > 1 ? name.substr(0, name.find('.', 1)) : ""};
        try {
            if (read_into(trace, file, options, unlimited) == tracing::FileKind::no_events) {
                console.note(fmt::format("Skipped {}: it is a table without a timeline", file.string()));
            }
        } catch (const Error& error) {
            throw error.within(file.string());
        }
    }
}

ExitCode convert_trace(const TraceOptions& options, Console& console) {
    const tracing::WriteOptions write_options = write_options_from(options);
    tracing::Trace trace(fs::temp_directory_path());
    read_trace_inputs(trace_inputs(options), trace, console);

    console.status("Writing " + *options.output);
    tracing::WriteReport report = write_trace(trace, *options.output, write_options);
    if (trace.event_count == 0) {
        report.warnings.emplace_back("the input holds no events, so the trace is empty");
    }
    if (console.wants_json()) {
        const auto kernel_json = [](const KernelSummary& kernel) { return to_json(kernel); };
        console.print_json({{"trace_id", write_options.trace_id},
                            {"kernels", json_array(trace.summary.kernels(), kernel_json)},
                            {"dropped_metadata", json_array(report.dropped_metadata)},
                            {"warnings", json_array(report.warnings)}});
        return ExitCode::passed;
    }
    console.warn(report.warnings);
    if (!report.dropped_metadata.empty()) {
        console.note(fmt::format("warning: metadata over the budget was left out: {}; see --metadata-budget",
                                 fmt::join(report.dropped_metadata, ", ")));
    }
    const std::string summary = to_text(trace.summary);
    const std::string command[] = {"kernelpad", "view", *options.output};
    console.print(fmt::format("{}{}Trace id  {}\nOpen it   {}\n", summary, summary.empty() ? "" : "\n",
                              printable_line(write_options.trace_id), printable_line(shell_join(command))));
    return ExitCode::passed;
}

}  // namespace

Action trace(Flags& flags) {
    const auto options = std::make_shared<TraceOptions>();
    flags.argument("INPUT", options->inputs,
                   "Kineto JSON, rocprofv3 CSV or ncu CSV, plain or gzip; or a folder of them");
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
