#include <array>

#include <fmt/format.h>

#include "common/text/text.hpp"
#include "common/trace/formats.hpp"
#include "common/trace/missing_figures.hpp"

namespace kernelpad::tracing {
namespace {

// Reads the tables of rocprof, rocprofv2 and rocprofv3. Their releases rename, add and reorder columns, so each column
// is found by a list of names, the newest first.
class RocprofReader {
public:
    RocprofReader(RowReader& rows, Trace& trace, SourceId source) : m_rows(rows), m_trace(trace), m_source(source) {}

    void read(const fs::path& file) {
        MissingFigures missing(expected_figures());
        while (m_rows.next_row()) {
            m_rows.require_fields();
            m_texts.clear();
            const Event event = read_row();
            if (event.name.empty() && event.category != "user_annotation") {
                throw m_rows.error("the row has no Kernel_Name, Function or Operation");
            }
            if (std::holds_alternative<Kernel>(event.detail)) {
                missing.note(event);
            }
            m_trace.add(event);
        }
        missing.warn(m_trace, file);
    }

private:
    using Column = RowReader::Column;
    using Triple = std::array<Column, 3>;

    [[nodiscard]] std::vector<std::string_view> expected_figures() const {
        std::vector<std::string_view> figures{"device", "grid", "block", "shared memory"};
        // The releases of rocprofv3 that have this column count no registers.
        if (!m_rows.has("Group_Segment_Size")) {
            figures.emplace_back("registers per thread");
        }
        return figures;
    }

    // Before rocprofv3, one column holds the product of the three dimensions. It is read as the first dimension.
    [[nodiscard]] Triple dimension_columns(const std::string& stem, std::string_view short_name) const {
        return {m_rows.column({stem + "_X", stem, short_name}), m_rows.column({stem + "_Y"}),
                m_rows.column({stem + "_Z"})};
    }

    Event read_row() {
        Event event;
        read_span(m_rows, m_start, m_end, event);
        const JsonText correlation = number(m_correlation);
        // rocprofv2's table of calls can name a launch's kernel, and its table of operations mixes kernels and copies.
        if (m_function != std::string::npos) {
            read_call(event, correlation);
        } else if (!m_rows.text(m_kernel_name).empty()) {
            read_kernel(event, correlation);
        } else if (m_direction != std::string::npos || contains(to_lower(m_rows.text(m_operation)), "copy")) {
            read_copy(event, correlation);
        } else {
            read_operation(event);
        }
        return event;
    }

    JsonText number(Column column) { return m_texts.integer(m_rows.integer(column)); }

    // The field reads "Agent 4" or, in older releases, 4.
    [[nodiscard]] std::string_view agent(Column column) const {
        const std::string_view text = m_rows.id(column);
        return text.substr(text.rfind(' ') + 1);
    }

    TrackId gpu_track(Column agent_column, std::string_view name) {
        const std::string_view id = agent(agent_column);
        return m_trace.tracks.track_id(m_source, id.empty() ? "GPU" : fmt::format("GPU (agent {})", id), name);
    }

    TrackId host_track() {
        const std::string_view process = m_rows.id(m_process);
        const std::string_view thread = m_rows.id(m_thread);
        return m_trace.tracks.track_id(m_source, process.empty() ? "Host" : fmt::format("Host (pid {})", process),
                                       thread.empty() ? "calls" : fmt::format("thread {}", thread));
    }

    [[nodiscard]] std::optional<std::int64_t> blocks(std::size_t axis) const {
        return blocks_in_grid(m_rows.integer(m_grid[axis]), m_rows.integer(m_block[axis]));
    }

    void read_kernel(Event& event, JsonText correlation) {
        const std::string_view queue = m_rows.id(m_queue);
        event.name = m_rows.text(m_kernel_name);
        event.category = "kernel";
        event.track = gpu_track(m_agent, queue.empty() ? "kernels" : fmt::format("queue {}", queue));
        event.link = launch_link(m_source, correlation, m_rows.text(m_guid));
        event.detail = Kernel{.correlation = {correlation},
                              .device = {m_texts.integer(parse_number<std::int64_t>(agent(m_agent)))},
                              .stream = {number(m_stream)},
                              .grid = {m_texts.triple(blocks(0), blocks(1), blocks(2))},
                              .block = {m_texts.triple(m_rows.integer(m_block[0]), m_rows.integer(m_block[1]),
                                                       m_rows.integer(m_block[2]))},
                              .registers = {number(m_registers)},
                              .scalar_registers = {number(m_scalar_registers)},
                              .shared_bytes = {number(m_shared)},
                              .scratch_bytes = {number(m_scratch)}};
    }

    void read_copy(Event& event, JsonText correlation) {
        const std::string direction = to_lower(replace_all(m_rows.text(m_direction), "MEMORY_COPY_", ""));
        event.name = m_direction == std::string::npos ? m_rows.text(m_operation)
                                                      : m_texts.keep("Memcpy " + replace_all(direction, "_", " "));
        event.category = "gpu_memcpy";
        event.track = gpu_track(direction.starts_with("host") ? m_destination_agent : m_source_agent, "copies");
        event.link = launch_link(m_source, correlation, m_rows.text(m_guid));
        event.detail = Copy{.correlation = {correlation}, .stream = {number(m_stream)}, .bytes = {number(m_bytes)}};
    }

    void read_call(Event& event, JsonText correlation) {
        event.name = m_rows.text(m_function);
        event.track = host_track();
        if (!m_rows.text(m_domain).starts_with("MARKER")) {
            // Kineto uses this category for HIP too.
            event.category = "cuda_runtime";
            event.link = launch_link(m_source, correlation, m_rows.text(m_guid));
            event.detail = Launch{.correlation = {correlation}};
            return;
        }
        event.category = "user_annotation";
        event.detail = HostOp{};
        if (event.duration_ns == 0) {
            event.phase = 'i';
        }
    }

    // An operation is a use of scratch memory, an allocation, a barrier, or whatever later releases trace.
    void read_operation(Event& event) {
        event.name = m_rows.text(m_operation);
        event.category = "gpu_operation";
        event.track = gpu_track(m_agent, "operations");
        event.detail = HostOp{};
    }

    RowReader& m_rows;
    Trace& m_trace;
    SourceId m_source;
    ArgTexts m_texts;

    Column m_start = m_rows.required_column({"Start_Timestamp", "BeginNs"});
    Column m_end = m_rows.required_column({"End_Timestamp", "Stop_Timestamp", "EndNs"});
    Column m_correlation = m_rows.column({"Correlation_Id"});
    // The GUID tells the processes of a merged recording apart.
    Column m_guid = m_rows.column({"Guid"});
    Column m_kernel_name = m_rows.column({"Kernel_Name", "KernelName"});
    Column m_direction = m_rows.column({"Direction"});
    Column m_function = m_rows.column({"Function"});
    Column m_operation = m_rows.column({"Operation", "Name"});
    Column m_domain = m_rows.column({"Domain"});
    Column m_process = m_rows.column({"Process_Id", "pid"});
    Column m_thread = m_rows.column({"Thread_Id", "tid"});
    Column m_agent = m_rows.column({"Agent_Id", "GPU_ID", "gpu-id"});
    Column m_source_agent = m_rows.column({"Source_Agent_Id"});
    Column m_destination_agent = m_rows.column({"Destination_Agent_Id"});
    Column m_queue = m_rows.column({"Queue_Id", "queue-id"});
    Column m_stream = m_rows.column({"Stream_Id"});
    Column m_bytes = m_rows.column({"Bytes"});
    Column m_registers = m_rows.column({"VGPR_Count", "Arch_VGPR", "vgpr"});
    Column m_scalar_registers = m_rows.column({"SGPR_Count", "SGPR"});
    Column m_shared = m_rows.column({"LDS_Block_Size", "Group_Segment_Size", "LDS_Per_Workgroup", "lds"});
    Column m_scratch = m_rows.column({"Scratch_Size", "Private_Segment_Size", "Scratch_Per_Workitem", "scr"});
    Triple m_grid = dimension_columns("Grid_Size", "grd");
    Triple m_block = dimension_columns("Workgroup_Size", "wgr");
};

}  // namespace

std::optional<std::int64_t> blocks_in_grid(std::optional<std::int64_t> work_items, std::optional<std::int64_t> block) {
    if (!work_items || !block || *block <= 0) {
        return std::nullopt;
    }
    return (*work_items / *block) + (*work_items % *block != 0 ? 1 : 0);
}

void read_rocprof_rows(RowReader& rows, Trace& trace, SourceId source, const fs::path& file) {
    RocprofReader(rows, trace, source).read(file);
}

}  // namespace kernelpad::tracing
