#include "common/trace/readers.hpp"

#include <fmt/format.h>

#include "common/text/text.hpp"
#include "common/trace/formats.hpp"
#include "common/zip/archive.hpp"

namespace kernelpad::tracing {
namespace {

using namespace std::string_view_literals;

constexpr auto k_known_formats = "give Kineto's JSON, rocprofv3's *_trace.csv, or the output of ncu --csv";

void refuse_known_binaries(const fs::path& path, std::string_view start) {
    if (trim(start).empty()) {
        throw bad_input("the file is empty");
    }
    if (start.starts_with("NVR\0"sv)) {
        throw bad_input("it is an Nsight Compute report",
                        "convert it first: ncu --import REPORT --csv --print-units base > report.csv");
    }
    if (start.starts_with("SQLite format 3")) {
        throw bad_input("it is a database", "for rocprofv3's, convert it first: rocpd convert -i FILE -f csv");
    }
    if (looks_like_zip(start) || path.extension() == ".pftrace") {
        throw bad_input("it is a zip or a Perfetto trace", "open it as it is with `kernelpad view`");
    }
    if (contains(start.substr(0, 2), "\0"sv)) {
        throw bad_input("it is not UTF-8 text", "UTF-16 is read only with a byte order mark");
    }
}

bool looks_like_json(std::string_view start) {
    start = trim(start);
    // The output of a program under ncu may begin with "[INFO]".
    const bool is_array = start.starts_with('[') && trim(start.substr(1)).find_first_of("{]") == 0;
    return is_array || (start.starts_with('{') && !contains(start, R"("ID","Process ID")"));
}

// rocprofv3 writes a file per domain, and correlation ids join those that differ only in the domain's name.
std::string rocprof_recording(const fs::path& path) {
    const std::string name = path.filename().string();
    std::size_t prefix = 0;
    for (const std::string_view domain : {"kernel_", "hip_", "hsa_", "marker_", "memory_", "rccl_", "regions_"}) {
        if (const std::size_t found = name.rfind(domain); found != name.npos) {
            prefix = std::max(prefix, found);
        }
    }
    return (path.parent_path() / name.substr(0, prefix)).string();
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

}  // namespace

FileKind read_into(Trace& trace, const fs::path& path, const ReadOptions& options, ReadAllowance& allowance) {
    Input input(path, allowance);
    refuse_known_binaries(path, input.peek());
    if (looks_like_json(input.peek())) {
        read_chrome_json(input, trace, add_source(trace, path, options, Clock::unknown, std::nullopt));
        return FileKind::chrome_json;
    }

    CsvReader csv(input);
    if (!csv.find_header({"Kernel Name", "Start_Timestamp", "Cupti_Kind", "TotalDurationNs", "Agent_Type"})) {
        throw bad_input("it is no profiler output that kernelpad reads", k_known_formats);
    }
    if (csv.has("Kernel Name")) {
        read_ncu_csv(csv, trace, add_source(trace, path, options, Clock::unknown, options.replay_start_ns));
        return FileKind::ncu_csv;
    }
    if (csv.has("Cupti_Kind")) {
        read_cupti_csv(csv, trace, add_source(trace, path, options, Clock::unix_epoch, 0));
        return FileKind::cupti_csv;
    }
    // Counters repeat each kernel's times once per counter.
    if (!csv.has("Start_Timestamp") || csv.has("Counter_Name")) {
        return FileKind::no_events;
    }
    const std::string recording = rocprof_recording(path);
    ReadOptions named = options;
    if (!named.label.empty()) {
        named.label = fs::path(recording).filename().string();
        named.label.erase(named.label.find_last_not_of("_-.") + 1);
    }
    read_rocprof_csv(csv, trace, add_source(trace, recording, named, Clock::boot, options.boot_time_ns));
    return FileKind::rocprof_csv;
}

void read_span(const CsvReader& csv, CsvReader::Column start, CsvReader::Column end, Event& event) {
    event.start_ns = csv.required_integer(start);
    event.duration_ns = csv.required_integer(end) - event.start_ns;
    if (event.duration_ns < 0) {
        throw csv.error("the event ends before it starts");
    }
    if (event.start_ns > k_latest_ns || event.duration_ns > k_longest_ns) {
        throw csv.error("the event's time is out of range");
    }
}

std::uint64_t launch_link(SourceId source, JsonText correlation) {
    return correlation.empty() || correlation == "0" ? 0 : make_link(source, k_launch_flow, correlation);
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
