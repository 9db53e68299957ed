#include "launcher/traces/viewed_trace.hpp"

#include <fstream>
#include <map>
#include <ranges>

#include <fmt/format.h>

#include "common/json/fields.hpp"
#include "common/text/text.hpp"
#include "common/trace/json_events.hpp"
#include "common/trace/readers.hpp"
#include "common/trace/trace_id.hpp"
#include "common/trace/writer.hpp"

namespace kernelpad {
namespace {

// This is far more than Perfetto opens. It bounds the work that a small gzip file can cause.
constexpr std::uint64_t k_most_unpacked_trace_bytes = 16 * k_gib;

class EventCheck final : public tracing::JsonEventSink {
public:
    void property(std::string_view /*key*/, tracing::JsonText /*value*/) override {}

    void event(std::span<const tracing::JsonMember> members, std::span<const tracing::JsonMember> /*args*/) override {
        // Some writers end their list with {}.
        if (!members.empty() && std::ranges::count(members, "ph", &tracing::JsonMember::key) == 0) {
            throw bad_input("an event has no ph");
        }
    }
};

// A Perfetto trace has no magic number. It is a row of packets, each of them the byte 0x0A, a length in groups of seven
// bits, and that many bytes. So the first packet must be followed by another, or by the end of the file. `start` is the
// first MiB.
bool starts_with_perfetto_packet(std::string_view start) {
    std::size_t length = 0;
    for (std::size_t i = 1; start.starts_with('\n') && i < start.size() && i <= 4; ++i) {
        length |= static_cast<std::size_t>(start[i] & 0x7F) << (7 * (i - 1));
        if ((start[i] & 0x80) == 0) {
            const std::size_t end = i + 1 + length;
            const bool is_whole_file = start.size() < k_mib;
            return end < start.size() ? start[end] == '\n' : end == start.size() || !is_whole_file;
        }
    }
    return false;
}

// A trace of ours has its id and focus on its first line, which lacks only the closing brace.
void read_own_header(std::string_view start, ViewedTrace& trace) {
    const std::string_view line = start.substr(0, start.find(",\n"));
    if (!line.starts_with(R"({"schemaVersion":1,"trace_id":)") || line.size() == start.size() ||
        contains(line, R"("traceEvents":)")) {
        return;
    }
    const json::value header = parse_json(std::string(line) + "}", "its first line", ErrorKind::bad_input);
    const Fields fields(header, "trace", ErrorKind::bad_input);
    trace.id = fields.text("trace_id");
    if (const std::optional<Fields> focus = fields.find_object("kernelpad_focus")) {
        trace.focus = {focus->get<std::int64_t>("start_ns"), focus->get<std::int64_t>("end_ns")};
    }
}

std::map<std::string, std::string> traces_by_run(const std::vector<std::string>& members) {
    std::map<std::string, std::string> by_run;
    for (const std::string_view name : {"trace.json.gz", "combined.pftrace"}) {
        for (const fs::path member : members) {
            if (member.filename() == name) {
                by_run.emplace(member.parent_path().filename(), member);
            }
        }
    }
    return by_run;
}

}  // namespace

std::optional<std::string> find_trace(const std::vector<std::string>& members, const std::optional<std::string>& key) {
    const std::map<std::string, std::string> by_run = traces_by_run(members);
    for (const auto& [run, member] : by_run) {
        // The zip in a result holds one run, at its root.
        if (run == key || (key && run == "profile." + *key) || (by_run.size() == 1 && (!key || run.empty()))) {
            return member;
        }
    }
    return std::nullopt;
}

std::string pick_trace(const std::vector<std::string>& members, const std::optional<std::string>& key) {
    if (const std::optional<std::string> member = find_trace(members, key)) {
        return *member;
    }
    const std::map<std::string, std::string> by_run = traces_by_run(members);
    if (by_run.empty()) {
        throw bad_input("it holds no trace.json.gz", "make a trace with `kernelpad run --mode profile`");
    }
    throw bad_input(key ? fmt::format("it has no profile run {}", *key) : "it holds several profile runs",
                    fmt::format("pass --profile with one of: {}", fmt::join(std::views::keys(by_run), ", ")));
}

std::string require_trace(const fs::path& path) {
    tracing::ReadAllowance allowance{.bytes = k_most_unpacked_trace_bytes};
    tracing::Input input(path, allowance);
    std::ignore = input.peek();
    const bool is_perfetto = starts_with_perfetto_packet(input.raw_chunk());
    if (is_perfetto) {
        // Reading to the end shows whether a gzip stream is whole.
        while (!input.next().empty()) {
        }
    } else {
        EventCheck check;
        parse_json_events([&] { return input.next(); }, check);
    }
    const bool is_gzip = std::ifstream(path).get() == 0x1F;
    return fmt::format("trace.{}{}", is_perfetto ? "pftrace" : "json", is_gzip ? ".gz" : "");
}

ViewedTrace inspect_trace(const fs::path& path) {
    tracing::ReadAllowance unlimited;
    tracing::Input input(path, unlimited);
    const std::string_view start = input.peek();
    if (trim(start).empty()) {
        throw bad_input("the file is empty");
    }
    tracing::refuse_unread_formats(start);
    if (start.starts_with(tracing::k_sqlite_magic) || path.extension() == ".csv" || path.stem().extension() == ".csv") {
        throw bad_input("Perfetto cannot open this kind of file", "convert it with `kernelpad trace` first");
    }
    ViewedTrace trace{.path = path, .file_name = path.filename()};
    read_own_header(start, trace);
    if (trace.id && path.extension() == ".gz") {
        trace.file_name = tracing::trace_file_name(*trace.id);
    }
    return trace;
}

ViewedTrace mend_trace(ViewedTrace original, const fs::path& folder, std::vector<std::string>& warnings) {
    tracing::ReadAllowance unlimited;
    if (original.id || !tracing::looks_like_json(tracing::Input(original.path, unlimited).peek())) {
        return original;
    }
    try {
        tracing::Trace trace(folder);
        read_into(trace, original.path, {}, unlimited);
        const fs::path mended = folder / "mended.json.gz";
        const tracing::WriteReport report =
            write_trace(trace, mended, {.trace_id = tracing::expand_trace_id("{uuid}", 0)});
        if (trace.is_mended) {
            warnings = report.warnings;
            return inspect_trace(mended);
        }
    } catch (const Error& error) {
        // Perfetto reads more than we do.
        warnings.push_back(fmt::format("Perfetto may not open the trace: {}", error.what()));
    }
    return original;
}

}  // namespace kernelpad
