#include <cmath>
#include <set>

#include <fmt/format.h>

#include "common/json/json.hpp"
#include "common/text/ascii.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "common/trace/backslashes.hpp"
#include "common/trace/formats.hpp"
#include "common/trace/json_events.hpp"
#include "common/trace/metadata.hpp"
#include "common/trace/rocprof_json.hpp"

namespace kernelpad::tracing {
namespace {

constexpr std::size_t k_max_properties = 64;
constexpr std::size_t k_max_property_bytes = 256 * k_kib;
// This is a time in September 2001. Without baseTimeNanoseconds, times beyond this are Unix times.
constexpr std::int64_t k_plausible_epoch_ns = 1'000'000'000'000'000'000;

// The digits are read as integers where possible, since a double would lose the last digits of a Unix time.
std::int64_t to_nanoseconds(const JsonMember& microseconds) {
    const std::string_view text = microseconds.value;
    const std::size_t point = std::min(text.find('.'), text.size());
    const std::string_view fraction = text.substr(std::min(point + 1, text.size()));
    const auto whole = parse_number<std::uint64_t>(text.substr(0, point));
    if (whole && *whole <= k_latest_ns / 1000 && std::ranges::all_of(fraction, is_ascii_digit)) {
        auto nanoseconds = static_cast<std::int64_t>(*whole);
        for (std::size_t i = 0; i < 3; ++i) {
            nanoseconds = nanoseconds * 10 + (i < fraction.size() ? fraction[i] - '0' : 0);
        }
        return nanoseconds + (fraction.size() > 3 && fraction[3] >= '5' ? 1 : 0);
    }
    const std::optional<double> value = parse_number<double>(text);
    if (!value || !(std::abs(*value) * 1000 <= static_cast<double>(k_latest_ns))) {
        throw bad_input(
            fmt::format("{} is '{}', not a time in microseconds", microseconds.key, printable_line(text, 40)));
    }
    return std::llround(*value * 1000);
}

EventDetail detail_for(const Event& event) {
    const std::string_view category = event.category;
    if (!event.is_slice()) {
        return event.name == "[memory]" && event.phase == 'i' ? EventDetail(Allocation{}) : OtherEvent{};
    }
    // The capitalised names are those of PyTorch 1.
    if (category == "python_function") {
        return PythonCall{};
    }
    if (category == "kernel" || category == "Kernel" || category == k_replay_category) {
        return Kernel{};
    }
    if (category == "cuda_runtime" || category == "cuda_driver" || category == "Runtime") {
        return Launch{};
    }
    if (category == "gpu_memcpy" || category == "gpu_memset" || category == "Memcpy" || category == "Memset") {
        return Copy{};
    }
    return category == "runner" || category == k_harness_category ? EventDetail(RunnerPhase{}) : HostOp{};
}

void append_member(std::string& out, const JsonMember& member) {
    out += ',';
    append_json_string(out, member.key);
    out += ':';
    if (member.is_string) {
        append_json_string(out, member.value);
    } else {
        out += member.value;
    }
}

std::string text_arg(std::span<const JsonMember> args, std::string_view key) {
    const auto arg = std::ranges::find(args, key, &JsonMember::key);
    if (arg == args.end() || !arg->value.starts_with('"')) {
        return {};
    }
    return printable_line(trim(parse_json(arg->value, "a name").as_string()), k_max_track_name_length);
}

class ChromeReader final : public JsonEventSink {
public:
    ChromeReader(Trace& trace, SourceId source) : m_trace(trace), m_source(source) {}

    void property(std::string_view key, JsonText value) override {
        if (key == "baseTimeNanoseconds") {
            const auto base = parse_number<std::int64_t>(value);
            if (!base || *base < 0 || *base > k_latest_ns) {
                throw bad_input("baseTimeNanoseconds is not a Unix time in nanoseconds");
            }
            source().clock = Clock::unix_epoch;
            source().offset_ns = *base;
            return;
        }
        if (key == "deviceProperties") {
            read_devices(value);
        }
        source().is_ours = source().is_ours || key == "kernelpad_focus";
        const bool is_ours = key == "schemaVersion" || key == "trace_id" || key == "traceName" ||
                             key == "displayTimeUnit" || key == "traceEvents" || key == "kernelpad_focus";
        if (!is_ours && !is_empty_value(value) && m_trace.properties.size() < k_max_properties &&
            key.size() + value.size() <= k_max_property_bytes) {
            m_trace.properties.emplace(key, value);
        }
    }

    [[gnu::flatten]] void event(std::span<const JsonMember> members, std::span<const JsonMember> args) override {
        Event event{.phase = '\0'};
        const Place place = read_members(members, event);
        if (event.phase == 'M') {
            read_name(event.name, place, args);
            return;
        }
        if (members.empty()) {
            return;
        }
        if (event.phase == '\0' || !place.has_time) {
            throw bad_input(event.phase == '\0' ? "an event has no ph" : "an event has no ts");
        }
        // rocprof's arrows have rounded times on another clock, and rocprofv2's are drawn from its correlation ids.
        if (is_from_rocprof() && event.is_flow()) {
            return;
        }
        event.track = track_for(place);
        if (event.is_slice() && !args.empty()) {
            translate_if_rocprof(event, args);
        }
        if (!std::holds_alternative<Kernel>(event.detail)) {
            event.detail = detail_for(event);
        }
        read_args(args, event);
        if (event.is_flow()) {
            event.link = make_link(m_source, event.category, place.id.value);
        } else if (!place.id.key.empty()) {
            append_member(m_other_members, place.id);
        }
        event.other_members = place.is_recording_window() ? std::string_view() : m_other_members;
        if (event.is_gpu_work()) {
            m_gpu_tracks.insert(event.track);
        }
        m_trace.add(event);
    }

    // Names and the clock can appear anywhere in the file, so they are settled at its end.
    void finish() {
        if (source().first_nonzero_ns >= k_plausible_epoch_ns) {
            source().clock = Clock::unix_epoch;
        }
        for (const TrackId id : m_gpu_tracks) {
            Track& track = m_trace.tracks.track(id);
            track.is_stream = !is_from_rocprof();
            if (parse_number<std::int64_t>(track.name)) {
                track.name.insert(0, track.is_stream ? "stream " : m_writer == Writer::rocprof ? "queue " : "track ");
            }
            m_processes[track.process].is_gpu = true;
        }
        for (const auto& [id, process] : m_processes) {
            std::string& name = m_trace.tracks.process(id).name;
            name = display_name(name, process);
        }
    }

private:
    enum class Writer { other, rocprof, rocprofv2 };

    struct Place {
        std::string_view pid = "0";
        std::string_view tid = "0";
        JsonMember id;
        bool has_time = false;

        // Kineto makes up three processes, and a global track, to say when it was recording.
        [[nodiscard]] bool is_recording_window() const {
            return pid == "Spans" || pid == "Traces" || (pid.empty() && tid.empty());
        }
    };

    struct ProcessFacts {
        std::string name;
        bool is_gpu = false;
    };

    Source& source() { return m_trace.tracks.source(m_source); }

    [[nodiscard]] bool is_from_rocprof() const { return m_writer != Writer::other; }

    void translate_if_rocprof(Event& event, std::span<const JsonMember> args) {
        if (event.category.empty()) {
            const std::string& process = m_processes[m_trace.tracks.track(event.track).process].name;
            m_texts.clear();
            if (translate_rocprof_event(event, process, args, m_texts)) {
                m_writer = Writer::rocprof;
            }
        } else if (translate_rocprofv2_event(event, m_source, args)) {
            m_writer = Writer::rocprofv2;
        }
    }

    Place read_members(std::span<const JsonMember> members, Event& event) {
        Place place;
        m_other_members.clear();
        for (const JsonMember& member : members) {
            if (member.key == "ph") {
                const bool is_letter = member.value.size() == 1 && is_ascii_letter(member.value[0]);
                event.phase = is_letter ? member.value[0] : '\0';
            } else if (member.key == "cat") {
                event.category = member.value;
            } else if (member.key == "name") {
                event.name = member.value;
            } else if (member.key == "pid") {
                place.pid = member.value;
            } else if (member.key == "tid") {
                place.tid = member.value;
            } else if (member.key == "ts") {
                event.start_ns = to_nanoseconds(member);
                place.has_time = true;
            } else if (member.key == "dur") {
                event.duration_ns = std::max<std::int64_t>(to_nanoseconds(member), 0);
            } else if (member.key == "id") {
                place.id = member;
            } else if (member.key != "args") {
                append_member(m_other_members, member);
            }
        }
        return place;
    }

    void read_args(std::span<const JsonMember> args, Event& event) {
        m_other_args.clear();
        const bool can_link = event.is_gpu_work() || std::holds_alternative<Launch>(event.detail);
        for (const JsonMember& member : args) {
            // "Ev Idx" is an index into PyTorch's own list of events, and is dropped.
            bool is_taken = member.key == "Ev Idx";
            for_each_arg(event.detail, [&](auto& arg) {
                if (arg.key == member.key) {
                    arg.text = member.value;
                    is_taken = true;
                }
            });
            if (!is_taken && !is_empty_value(member.value)) {
                append_member(m_other_args, member);
            }
            if (can_link && member.key == "correlation") {
                event.link = launch_link(m_source, member.value);
            }
        }
        event.other_args = m_other_args;
    }

    TrackId track_for(const Place& place) {
        if (place.is_recording_window()) {
            return m_trace.tracks.track_id(m_source, "Profiler", "recording");
        }
        if (!m_last_track || place.pid != m_last_pid || place.tid != m_last_tid) {
            m_last_pid = place.pid;
            m_last_tid = place.tid;
            m_last_track = m_trace.tracks.track_id(m_source, place.pid, place.tid);
        }
        return *m_last_track;
    }

    void read_name(std::string_view kind, const Place& place, std::span<const JsonMember> args) {
        if (kind == "process_name") {
            m_processes[m_trace.tracks.process_id(m_source, place.pid)].name = text_arg(args, "name");
        } else if (kind == "process_labels" && text_arg(args, "labels").starts_with("GPU")) {
            m_processes[m_trace.tracks.process_id(m_source, place.pid)].is_gpu = true;
        } else if (kind == "thread_name" && !text_arg(args, "name").empty()) {
            m_trace.tracks.track(track_for(place)).name = text_arg(args, "name");
        }
    }

    // The devices only give names to tracks, so whatever does not fit is passed over.
    void read_devices(JsonText text) {
        const json::value devices = parse_json(text, "deviceProperties", ErrorKind::bad_input);
        for (std::size_t i = 0; devices.is_array() && i < devices.get_array().size(); ++i) {
            const json::object* device = devices.get_array()[i].if_object();
            const json::value* id = device != nullptr ? device->if_contains("id") : nullptr;
            const json::value* name = device != nullptr ? device->if_contains("name") : nullptr;
            if (name != nullptr && name->is_string() && m_devices.size() < k_max_tracks) {
                m_devices[id != nullptr && id->is_number() ? write_json(*id) : std::to_string(i)] =
                    printable_line(name->get_string(), k_max_track_name_length);
            }
        }
    }

    [[nodiscard]] std::string display_name(const std::string& pid, const ProcessFacts& process) const {
        // Our traces and rocprof's have their names complete.
        if ((is_from_rocprof() && !process.name.empty()) || process.name.starts_with("GPU ") ||
            contains(process.name, "(pid ")) {
            return process.name;
        }
        if (!process.is_gpu) {
            return process.name.empty() ? pid : fmt::format("{} (pid {})", process.name, pid);
        }
        const auto device = m_devices.find(pid);
        return device == m_devices.end() ? "GPU " + pid : fmt::format("GPU {} ({})", pid, device->second);
    }

    Trace& m_trace;
    SourceId m_source;
    Writer m_writer = Writer::other;
    ArgTexts m_texts;
    std::string m_other_args;
    std::string m_other_members;
    std::string m_last_pid;
    std::string m_last_tid;
    std::optional<TrackId> m_last_track;
    std::set<TrackId> m_gpu_tracks;
    std::map<ProcessId, ProcessFacts> m_processes;
    std::map<std::string, std::string> m_devices;
};

}  // namespace

std::uint64_t read_chrome_json(Input& input, Trace& trace, SourceId source) {
    ChromeReader reader(trace, source);
    BackslashMender mender(input);
    try {
        parse_json_events([&] { return mender.next(); }, reader);
    } catch (const Error&) {
        reader.finish();
        throw;
    }
    reader.finish();
    return mender.mended_strings();
}

}  // namespace kernelpad::tracing
