#include "common/trace/readers.hpp"

#include <fmt/format.h>

#include "common/text/text.hpp"
#include "common/trace/formats.hpp"
#include "common/zip/archive.hpp"

namespace kernelpad::tracing {
namespace {

using namespace std::string_view_literals;

constexpr auto k_known_formats =
    "give Kineto's JSON, rocprofv3's database or *_trace.csv, Nsight Systems' SQLite export, or the output of ncu "
    "--csv";
constexpr auto k_ncu_cure = "convert the report with: ncu --import REPORT --csv --print-units base > report.csv";
constexpr auto k_rocprof_cure = "record with: rocprofv3 --kernel-trace --hip-trace --output-format csv -- PROGRAM";

void refuse_known_binaries(const fs::path& path, std::string_view start) {
    if (trim(start).empty()) {
        throw bad_input("the file is empty");
    }
    refuse_unread_formats(start);
    if (start.starts_with(k_sqlite_magic)) {
        throw bad_input("it is a database, which is read only from a plain file", "unpack it with gunzip");
    }
    if (looks_like_zip(start) || path.extension() == ".pftrace") {
        throw bad_input("it is a zip or a Perfetto trace", "open it as it is with `kernelpad view`");
    }
    if (contains(start.substr(0, 2), "\0"sv)) {
        throw bad_input("it is not UTF-8 text", "UTF-16 is read only with a byte order mark");
    }
}

// rocprofv3 writes a file per domain, and correlation ids join those that differ only in the domain's name.
std::string rocprof_recording(const fs::path& path) {
    const std::string name = path.filename().string();
    // rocprofv2 puts the domain first, and the process id or a name of the user's after it.
    for (const std::string_view domain :
         {"results_", "hip_api_trace_", "hsa_api_trace_", "hcc_ops_trace_", "async_copy_trace_"}) {
        if (name.starts_with(domain) && !contains(name, "_trace.csv")) {
            return path.parent_path() / name.substr(domain.size(), name.find(".csv") - domain.size());
        }
    }
    std::size_t prefix = 0;
    for (const std::string_view domain : {"kernel_", "hip_", "hsa_", "marker_", "memory_", "rccl_", "regions_"}) {
        if (const std::size_t found = name.rfind(domain); found != name.npos) {
            prefix = std::max(prefix, found);
        }
    }
    return (path.parent_path() / name.substr(0, prefix)).string();
}

// Returns the error for text that has no known header. `start` is in lower case.
Error unknown_text(std::string_view start) {
    if (contains(start, "section: ") && contains(start, "metric")) {
        return bad_input("it is Nsight Compute's text for people", k_ncu_cure);
    }
    if (contains(start, "source") && (contains(start, "address") || contains(start, "line no"))) {
        return bad_input("it is Nsight Compute's source page, which has no kernel times", k_ncu_cure);
    }
    return bad_input("it is no profiler output that kernelpad reads", k_known_formats);
}

void read_rocprof_csv(CsvReader& csv, Trace& trace, const fs::path& path, ReadOptions options) {
    // The table of counters has each kernel's times too, but repeats them for each counter, and counting distorts them.
    if (csv.has("Counter_Name")) {
        throw NoTimeline("rocprofv3's table of counters", k_rocprof_cure);
    }
    if (csv.has("ROCTX_ID")) {
        throw NoTimeline("rocprofv2's table of ROCTX calls, where marks and ranges look alike", k_rocprof_cure);
    }
    if (!csv.has("Start_Timestamp") && !csv.has("BeginNs")) {
        throw NoTimeline(csv.has("Agent_Type") ? "rocprofv3's list of agents" : "a table of rocprof's without times",
                         k_rocprof_cure);
    }
    const std::string recording = csv.has("BeginNs") ? path.string() : rocprof_recording(path);
    if (!options.label.empty()) {
        options.label = fs::path(recording).filename().string();
        options.label.erase(options.label.find_last_not_of("_-.") + 1);
    }
    read_rocprof_rows(csv, trace, add_source(trace, recording, options, Clock::boot, options.boot_time_ns), path);
}

void read_csv(Input& input, Trace& trace, const fs::path& path, const ReadOptions& options) {
    const std::string start = to_lower(input.peek().substr(0, 16 * k_kib));
    CsvReader csv(input);
    const bool has_header = csv.find_header({"Kernel Name", "Start_Timestamp", "Cupti_Kind", "TotalDurationNs",
                                             "Agent_Type", "Counter_Name", "KernelName", "Kernel_Name", "ROCTX_ID"});
    // The source page names its kernel in a row of two fields.
    if (!has_header || (csv.column({"Kernel Name"}) == 0 && !csv.has("ID"))) {
        throw unknown_text(start);
    }
    if (csv.has("Kernel Name") && csv.has("Invocations")) {
        throw bad_input("it is Nsight Compute's summary, which lists no single launches", k_ncu_cure);
    }
    const std::uint64_t events_before = trace.events_read();
    if (csv.has("Kernel Name")) {
        read_ncu_csv(csv, trace, add_source(trace, path, options, Clock::unknown, options.replay_start_ns), path);
    } else if (csv.has("Cupti_Kind")) {
        read_cupti_rows(csv, trace, add_source(trace, path, options, Clock::unix_epoch, 0));
    } else {
        read_rocprof_csv(csv, trace, path, options);
    }
    if (trace.events_read() == events_before) {
        throw NoTimeline("a table without rows", "check that the profiled program ran a kernel, and ended well");
    }
    if (csv.may_be_cut()) {
        trace.warnings.push_back(
            fmt::format("{} ends without a line break, so its last row may be cut short", path.filename().string()));
    }
}

}  // namespace

void refuse_unread_formats(std::string_view start) {
    if (start.starts_with("NVR\0"sv)) {
        throw bad_input("it is an Nsight Compute report", k_ncu_cure);
    }
    if (start.starts_with("NVIDIA Tegra Profiler Report")) {
        throw bad_input("it is an Nsight Systems report",
                        "give `kernelpad trace` its export: nsys export --type sqlite -o report.sqlite REPORT");
    }
    if (trim(start).starts_with('{') && trim(trim(start).substr(1)).starts_with(R"("rocprofiler-sdk-tool")")) {
        throw bad_input("it is rocprofv3's own JSON, which holds no trace events", k_rocprof_cure);
    }
}

bool looks_like_json(std::string_view start) {
    start = trim(start);
    // The output of a program under ncu may begin with "[INFO]".
    const bool is_array = start.starts_with('[') && trim(start.substr(1)).find_first_of("{]") == 0;
    return is_array || (start.starts_with('{') && !contains(start, R"("ID","Process ID")"));
}

void read_into(Trace& trace, const fs::path& path, const ReadOptions& options, ReadAllowance& allowance) {
    Input input(path, allowance);
    refuse_known_binaries(path, input.peek());
    if (!looks_like_json(input.peek())) {
        read_csv(input, trace, path, options);
        return;
    }
    const SourceId source = add_source(trace, path, options, Clock::unknown, std::nullopt);
    if (const std::uint64_t mended = read_chrome_json(input, trace, source); mended > 0) {
        trace.is_mended = true;
        trace.warnings.push_back(
            fmt::format("{} is invalid JSON: unescaped backslashes were read as text; names with "
                        "them: {}",
                        path.filename().string(), mended));
    }
}

SourceId add_source(Trace& trace, const std::string& key, const ReadOptions& options, Clock clock,
                    std::optional<std::int64_t> epoch_offset_ns) {
    const SourceId id = trace.tracks.source_id(key);
    Source& source = trace.tracks.source(id);
    source.label = options.label;
    source.clock = epoch_offset_ns ? Clock::unix_epoch : clock;
    source.offset_ns = epoch_offset_ns.value_or(0);
    return id;
}

void read_span(const RowReader& rows, RowReader::Column start, RowReader::Column end, Event& event) {
    event.start_ns = rows.required_integer(start);
    event.duration_ns = rows.required_integer(end) - event.start_ns;
    if (event.duration_ns < 0) {
        throw rows.error("the event ends before it starts");
    }
    if (event.start_ns > k_latest_ns || event.duration_ns > k_longest_ns) {
        throw rows.error("the event's time is out of range");
    }
}

std::uint64_t launch_link(SourceId source, JsonText correlation, std::string_view process) {
    const std::string_view scope = process.empty() ? k_launch_flow : process;
    return correlation.empty() || correlation == "0" ? 0 : make_link(source, scope, correlation);
}

JsonText ArgTexts::keep(std::string text) {
    if (m_used == m_texts.size()) {
        m_texts.emplace_back();
    }
    return m_texts[m_used++] = std::move(text);
}

JsonText ArgTexts::integer(std::optional<std::int64_t> value) {
    return value ? keep(std::to_string(*value)) : JsonText();
}

JsonText ArgTexts::triple(std::optional<std::int64_t> x, std::optional<std::int64_t> y, std::optional<std::int64_t> z) {
    return x ? keep(fmt::format("[{},{},{}]", *x, y.value_or(1), z.value_or(1))) : JsonText();
}

}  // namespace kernelpad::tracing
