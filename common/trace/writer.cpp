#include "common/trace/writer.hpp"

#include <fmt/format.h>

#include "common/json/json.hpp"
#include "common/trace/metadata.hpp"
#include "common/trace/output.hpp"
#include "common/trace/overruns.hpp"
#include "common/trace/submission_calls.hpp"

namespace kernelpad::tracing {
namespace {

using GroupCosts = std::map<MetadataGroup, std::uint64_t>;

// The ids of these arrows lie above every correlation id. Otherwise, when the trace is read again, an arrow would be
// taken for that of the launch with the same id.
constexpr std::size_t k_first_recorded_flow = 10'000'000'000;

void append_integer(std::string& out, std::uint64_t value) {
    const fmt::format_int digits(value);
    out.append(digits.data(), digits.size());
}

// This uses integers, since a double would round the nanoseconds of a long trace.
void append_microseconds(std::string& out, std::uint64_t nanoseconds) {
    append_integer(out, nanoseconds / 1000);
    if (const std::uint64_t fraction = nanoseconds % 1000; fraction != 0) {
        append_integer(out, 1000 + fraction);
        out[out.size() - 4] = '.';
    }
}

// A pass walks over the events once. When their metadata exceeds the budget it stops writing and only measures.
class WritePass {
public:
    WritePass(Trace& trace, const fs::path& path, const MetadataGroups& groups, std::uint64_t budget)
        : m_trace(trace),
          m_alignment(trace.tracks.align()),
          m_output(path),
          m_budget(budget),
          m_process_is_named(trace.tracks.process_count()),
          m_arrow_is_begun(trace.launches.size()),
          m_last_tid(trace.tracks.process_count()) {
        for (const MetadataGroup group : groups) {
            m_visitors.push_back({group, make_visitor(group)});
        }
    }

    void run(std::string_view trace_id, const std::function<void(const Event&)>& observe) {
        write_header(trace_id);
        m_trace.for_each([&](const Event& event) {
            observe(event);
            write_event(event);
        });
    }

    [[nodiscard]] bool fits() const { return m_spent <= m_budget; }

    void commit() {
        m_text += "\n]}\n";
        m_output.write(m_text);
        m_output.commit();
    }

    [[nodiscard]] GroupCosts costs() const {
        GroupCosts costs;
        for (const Visitor& visitor : m_visitors) {
            costs[visitor.group] = visitor.bytes;
        }
        return costs;
    }

    [[nodiscard]] std::uint64_t shortened_slices() const { return m_shortened_slices; }

private:
    struct Visitor {
        MetadataGroup group;
        std::unique_ptr<MetadataVisitor> writer;
        std::uint64_t bytes = 0;
    };

    struct LastSlice {
        std::int64_t start_ns = 0;
        std::size_t lane = 0;
        bool has_arrow = false;
    };

    struct CurrentTrack {
        std::optional<TrackId> id;
        std::int64_t shift_ns = 0;
        Lanes lanes;
        PythonStack python;
        // For each lane, this holds its pid and tid as JSON members.
        std::vector<std::string> addresses;
        LastSlice last_slice;
    };

    void write_header(std::string_view trace_id) {
        m_text = R"({"schemaVersion":1,"trace_id":)";
        append_json_string(m_text, trace_id);
        m_text += R"(,"displayTimeUnit":"ns")";
        if (m_alignment.origin_ns) {
            m_text += fmt::format(R"(,"baseTimeNanoseconds":{})", *m_alignment.origin_ns);
        }
        if (const std::optional<TimeRange>& focus = m_alignment.focus) {
            m_text +=
                fmt::format(R"(,"kernelpad_focus":{{"start_ns":{},"end_ns":{}}})", focus->start_ns, focus->end_ns);
        }
        for (const auto& [key, value] : m_trace.properties) {
            m_text += ",\n";
            append_json_string(m_text, key);
            m_text.append(":").append(value);
        }
        m_text += ",\n\"traceEvents\":[";
    }

    [[gnu::flatten]] void write_event(const Event& event) {
        if (event.track != m_track.id) {
            m_track = {.id = event.track, .shift_ns = m_alignment.shifts_ns[m_trace.tracks.source_of(event.track)]};
        }
        collect_args(event);
        if (m_spent > m_budget) {
            return;
        }
        if (event.is_slice()) {
            write_slice(event);
        } else if (event.is_flow()) {
            write_recorded_flow(event);
        } else {
            begin(event.phase, event.category, event.name, event.start_ns, 0);
            finish(event);
        }
        if (m_text.size() >= k_mib) {
            m_output.write(m_text);
        }
    }

    void collect_args(const Event& event) {
        m_args.clear();
        if (event.phase == 'C') {
            // A counter's args are its values, not metadata.
            m_args = event.other_args;
            return;
        }
        m_track.python.advance(event.start_ns);
        for (Visitor& visitor : m_visitors) {
            const std::size_t before = m_args.size();
            visitor.writer->write(event, m_track.python, m_args);
            visitor.bytes += m_args.size() - before;
        }
        m_spent += m_args.size();
        if (const auto* call = std::get_if<PythonCall>(&event.detail)) {
            m_track.python.push(event, *call);
        }
    }

    void write_slice(const Event& slice) {
        const Lanes::Place place = m_track.lanes.place(slice);
        m_shortened_slices += place.duration_ns < slice.duration_ns ? 1 : 0;
        const std::optional<std::size_t> flow = slice.link != 0 ? m_trace.launches.find(slice.link) : std::nullopt;
        m_track.last_slice = {slice.start_ns, place.lane, flow.has_value()};

        begin('X', slice.category, slice.name, slice.start_ns, place.lane);
        m_text += R"(,"dur":)";
        append_microseconds(m_text, place.duration_ns);
        finish(slice);

        // A call into the runtime and the driver call inside it may share a correlation.
        if (flow && (slice.is_gpu_work() || !m_arrow_is_begun[*flow])) {
            m_arrow_is_begun[*flow] = m_arrow_is_begun[*flow] || !slice.is_gpu_work();
            begin(slice.is_gpu_work() ? 'f' : 's', k_launch_flow, k_launch_flow, slice.start_ns, place.lane);
            write_flow_id(*flow);
            m_text += slice.is_gpu_work() ? R"(,"bp":"e"})" : "}";
        }
    }

    void write_recorded_flow(const Event& event) {
        const std::optional<std::size_t> flow = m_trace.recorded_flows.find(event.link);
        const LastSlice slice = event.start_ns == m_track.last_slice.start_ns ? m_track.last_slice : LastSlice{};
        const bool is_drawn = event.category == k_launch_flow && (slice.has_arrow || m_trace.launches.find(event.link));
        if (!flow || is_drawn) {
            return;
        }
        begin(event.phase, event.category, event.name, event.start_ns, slice.lane);
        write_flow_id(k_first_recorded_flow + *flow);
        finish(event);
    }

    void write_flow_id(std::size_t flow) {
        m_text += R"(,"id":)";
        append_integer(m_text, flow + 1);
    }

    void begin(char phase, std::string_view category, std::string_view name, std::int64_t time_ns, std::size_t lane) {
        while (m_track.addresses.size() <= lane) {
            add_lane();
        }
        open_object(phase);
        if (!category.empty()) {
            m_text += R"(,"cat":)";
            append_json_string(m_text, category);
        }
        m_text += R"(,"name":)";
        append_json_string(m_text, name);
        m_text.append(m_track.addresses[lane]).append(R"(,"ts":)");
        append_microseconds(m_text, time_ns + m_track.shift_ns);
    }

    void finish(const Event& event) {
        m_text += event.other_members;
        if (!m_args.empty()) {
            m_text.append(R"(,"args":{)").append(m_args, 1) += '}';
        }
        m_text += '}';
    }

    void open_object(char phase) {
        m_text += std::exchange(m_is_first, false) ? "\n{\"ph\":\"" : ",\n{\"ph\":\"";
        m_text += phase;
        m_text += '"';
    }

    // Names are written on first use, so the sixteen idle GPUs that Kineto declares never show.
    void add_lane() {
        const Track& track = m_trace.tracks.track(*m_track.id);
        const std::size_t lane = m_track.addresses.size();
        const std::size_t pid = track.process + 1;
        m_track.addresses.push_back(fmt::format(R"(,"pid":{},"tid":{})", pid, ++m_last_tid));
        if (!m_process_is_named[track.process]) {
            m_process_is_named[track.process] = true;
            const Process& process = m_trace.tracks.process(track.process);
            const std::string& label = m_trace.tracks.source(process.source).label;
            write_name("process", label.empty() ? process.name : label + ": " + process.name, pid);
        }
        write_name("thread", lane == 0 ? track.name : fmt::format("{} (overlap {})", track.name, lane), m_last_tid);
    }

    void write_name(std::string_view kind, std::string_view name, std::size_t position) {
        const std::string& address = m_track.addresses.back();
        open_object('M');
        m_text += fmt::format(R"(,"name":"{}_name"{},"args":{{"name":)", kind, address);
        append_json_string(m_text, name);
        m_text += "}}";
        open_object('M');
        m_text += fmt::format(R"(,"name":"{}_sort_index"{},"args":{{"sort_index":{}}}}})", kind, address, position);
    }

    Trace& m_trace;
    Alignment m_alignment;
    Output m_output;
    std::vector<Visitor> m_visitors;
    std::uint64_t m_budget;
    std::uint64_t m_spent = 0;
    std::vector<bool> m_process_is_named;
    std::vector<bool> m_arrow_is_begun;
    std::size_t m_last_tid;
    CurrentTrack m_track;
    std::string m_text;
    std::string m_args;
    bool m_is_first = true;
    std::uint64_t m_shortened_slices = 0;
};

void drop_costliest(GroupCosts costs, std::uint64_t budget, MetadataGroups& groups, WriteReport& report) {
    std::uint64_t total = 0;
    for (const auto& [group, bytes] : costs) {
        total += bytes;
    }
    while (total > budget) {
        const auto costliest = std::ranges::max_element(costs, {}, &GroupCosts::value_type::second);
        total -= costliest->second;
        groups.erase(costliest->first);
        report.dropped_metadata.emplace_back(name_of(costliest->first));
        costs.erase(costliest);
    }
}

}  // namespace

WriteReport write_trace(Trace& trace, const fs::path& path, const WriteOptions& options) {
    trace.close();

    WriteReport report{.warnings = trace.warnings};
    if (trace.launches.overflowed() || trace.recorded_flows.overflowed()) {
        report.warnings.push_back(fmt::format("arrows beyond the first {} were left out", k_max_flows));
    }
    if (trace.tracks.align().is_guessed) {
        report.warnings.emplace_back("the recordings share no clock, so each was moved to the start of the trace");
    }
    // A group costs the same whichever others are written, so the second pass always fits. A trace that is
    // unlikely to fit is only measured in the first, so that most of it is not written twice.
    std::uint64_t allowed = trace.events.size_bytes() > options.metadata_budget ? 0 : options.metadata_budget;
    MetadataGroups groups = options.metadata;
    const SubmissionCalls calls(trace);
    report.summary = Summary(calls.all());
    // The first pass also sums up and looks for overruns, which spares a sound trace another walk.
    for (bool is_first = true;; is_first = false, allowed = options.metadata_budget) {
        WritePass pass(trace, path, groups, allowed);
        Overruns overruns(trace.tracks);
        pass.run(options.trace_id, [&](const Event& event) {
            if (is_first) {
                report.summary.add(event, calls.is_of_harness(event));
                overruns.add(event);
            }
        });
        if (!overruns.found().empty()) {
            report.warnings.push_back(overruns.warning());
            trace.shorten(overruns.found());
            report.summary = Summary(calls.all());
            trace.for_each([&](const Event& event) { report.summary.add(event, calls.is_of_harness(event)); });
        } else if (pass.fits()) {
            pass.commit();
            if (pass.shortened_slices() > 0) {
                report.warnings.push_back(fmt::format("{} slices were shortened: more than {} overlap on one track",
                                                      pass.shortened_slices(), k_max_lanes));
            }
            return report;
        }
        drop_costliest(pass.costs(), options.metadata_budget, groups, report);
    }
}

}  // namespace kernelpad::tracing
