#include <map>

#include <fmt/format.h>

#include "common/text/utf8.hpp"
#include "common/trace/formats.hpp"

namespace kernelpad::tracing {
namespace {

constexpr std::size_t k_max_open_ranges = 10'000;
constexpr std::size_t k_max_range_name_bytes = 1024;

// The rows that runner/profile/cupti/tracer.cpp writes, one file per process. Nsight Systems stores the same
// records, with whole ranges.
class CuptiReader {
public:
    CuptiReader(RowReader& rows, Trace& trace, SourceId source) : m_rows(rows), m_trace(trace), m_source(source) {}

    void read() {
        while (m_rows.next_row()) {
            m_texts.clear();
            Event event{.name = m_rows.text(m_name)};
            read_span(m_rows, m_start, m_end, event);
            m_latest_ns = std::max(m_latest_ns, event.end_ns());
            read_row(m_rows.text(m_kind), event);
        }
        // The process was stopped before these ended.
        for (auto& [id, range] : m_ranges) {
            if (range.start_ns) {
                range.end_ns = m_latest_ns;
                add_range(range);
            }
        }
    }

private:
    using Column = RowReader::Column;

    // The two ends may come in either order.
    struct Range {
        std::string name;
        TrackId track = 0;
        std::optional<std::int64_t> start_ns;
        std::optional<std::int64_t> end_ns;
    };

    void read_row(std::string_view kind, Event& event) {
        const JsonText correlation = number(m_id);
        event.category = kind;
        if (kind == "kernel") {
            event.detail = Kernel{.correlation = {correlation},
                                  .device = {number(m_device)},
                                  .stream = {number(m_stream)},
                                  .grid = {triple(m_grid)},
                                  .block = {triple(m_block)},
                                  .registers = {number(m_registers)},
                                  .shared_bytes = {number(m_bytes)}};
        } else if (kind == "gpu_memcpy" || kind == "gpu_memset") {
            event.detail = Copy{.correlation = {correlation},
                                .device = {number(m_device)},
                                .stream = {number(m_stream)},
                                .bytes = {number(m_bytes)},
                                .bandwidth = {bandwidth(event)}};
        } else if (kind == "cuda_runtime" || kind == "cuda_driver") {
            event.detail = Launch{.correlation = {correlation}};
        } else if (kind == "user_annotation") {
            event.detail = HostOp{};
        } else if (kind == "range_start" || kind == "range_end") {
            read_range_end(kind == "range_start", event);
            return;
        } else if (kind == "mark") {
            m_trace.add({.phase = 'i',
                         .name = event.name,
                         .category = "user_annotation",
                         .track = host_track(),
                         .start_ns = event.start_ns});
            return;
        } else {
            throw m_rows.error(fmt::format("'{}' is no kind of event", printable_line(kind, 40)));
        }
        event.track = event.is_gpu_work() ? gpu_track() : host_track();
        event.link = launch_link(m_source, correlation, m_rows.id(m_process));
        m_trace.add(event);
    }

    void read_range_end(bool is_start, const Event& event) {
        const std::int64_t id = m_rows.required_integer(m_id);
        Range& range = m_ranges[id];
        if (is_start) {
            range.name = event.name.substr(0, k_max_range_name_bytes);
            range.track = host_track();
        }
        (is_start ? range.start_ns : range.end_ns) = event.start_ns;
        if (range.start_ns && range.end_ns) {
            add_range(range);
            m_ranges.erase(id);
        } else if (m_ranges.size() > k_max_open_ranges) {
            throw m_rows.error(fmt::format("more than {} ranges are open", k_max_open_ranges));
        }
    }

    void add_range(const Range& range) {
        m_trace.add({.name = range.name,
                     .category = "user_annotation",
                     .track = range.track,
                     .start_ns = *range.start_ns,
                     .duration_ns = *range.end_ns - *range.start_ns,
                     .detail = HostOp{}});
    }

    TrackId host_track() {
        return m_trace.tracks.track_id(m_source, fmt::format("CUDA calls (pid {})", m_rows.id(m_process)),
                                       fmt::format("thread {}", m_rows.id(m_thread)));
    }

    TrackId gpu_track() {
        return m_trace.tracks.track_id(m_source,
                                       fmt::format("GPU {} (pid {})", m_rows.id(m_device), m_rows.id(m_process)),
                                       fmt::format("stream {}", m_rows.id(m_stream)));
    }

    JsonText number(Column column) { return m_texts.integer(m_rows.integer(column)); }

    JsonText triple(Column x) {
        return x == std::string::npos ? JsonText()
                                      : m_texts.triple(m_rows.integer(x), m_rows.integer(x + 1), m_rows.integer(x + 2));
    }

    JsonText bandwidth(const Event& copy) {
        const auto bytes = static_cast<double>(m_rows.integer(m_bytes).value_or(0));
        return copy.duration_ns > 0 ? m_texts.keep(fmt::format("{:.3f}", bytes / static_cast<double>(copy.duration_ns)))
                                    : JsonText();
    }

    RowReader& m_rows;
    Trace& m_trace;
    SourceId m_source;
    ArgTexts m_texts;
    std::map<std::int64_t, Range> m_ranges;
    std::int64_t m_latest_ns = 0;

    Column m_kind = m_rows.required_column({"Cupti_Kind"});
    Column m_name = m_rows.required_column({"Name"});
    Column m_start = m_rows.required_column({"Start"});
    Column m_end = m_rows.required_column({"End"});
    Column m_id = m_rows.column({"Id"});
    Column m_process = m_rows.column({"Process"});
    Column m_thread = m_rows.column({"Thread"});
    Column m_device = m_rows.column({"Device"});
    Column m_stream = m_rows.column({"Stream"});
    Column m_bytes = m_rows.column({"Bytes"});
    Column m_registers = m_rows.column({"Registers"});
    Column m_grid = m_rows.column({"Grid_X"});
    Column m_block = m_rows.column({"Block_X"});
};

}  // namespace

void read_cupti_rows(RowReader& rows, Trace& trace, SourceId source) {
    CuptiReader(rows, trace, source).read();
}

}  // namespace kernelpad::tracing
