#include "launcher/view/viewed_trace.hpp"

#include <map>

#include <fmt/format.h>

#include "common/fields.hpp"
#include "common/text.hpp"
#include "common/trace/input.hpp"
#include "common/trace/trace_id.hpp"

namespace kernelpad {
namespace {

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

}  // namespace

std::string pick_trace(const std::vector<std::string>& members, const std::optional<std::string>& key) {
    std::map<std::string, std::string> by_run;
    for (const std::string_view name : {"trace.json.gz", "combined.pftrace"}) {
        for (const fs::path member : members) {
            if (member.filename() == name) {
                by_run.emplace(member.parent_path().filename(), member);
            }
        }
    }
    if (by_run.empty()) {
        throw bad_input("it holds no trace.json.gz", "make a trace with `kernelpad run --mode profile`");
    }
    std::vector<std::string> keys;
    for (const auto& [run, member] : by_run) {
        // The zip in a result holds one run, at its root.
        if (run == key || (key && run == "profile." + *key) || (by_run.size() == 1 && (!key || run.empty()))) {
            return member;
        }
        keys.push_back(run);
    }
    throw bad_input(key ? fmt::format("it has no profile run {}", *key) : "it holds several profile runs",
                    fmt::format("pass --profile with one of: {}", fmt::join(keys, ", ")));
}

ViewedTrace inspect_trace(const fs::path& path) {
    tracing::ReadAllowance unlimited;
    tracing::Input input(path, unlimited);
    const std::string_view start = input.peek();
    if (trim(start).empty()) {
        throw bad_input("the file is empty");
    }
    if (start.starts_with("NVR") || path.extension() == ".csv") {
        throw bad_input("Perfetto cannot open this kind of file", "convert it with `kernelpad trace` first");
    }
    ViewedTrace trace{.path = path, .file_name = path.filename()};
    read_own_header(start, trace);
    if (trace.id && path.extension() == ".gz") {
        trace.file_name = tracing::trace_file_name(*trace.id);
    }
    return trace;
}

}  // namespace kernelpad
