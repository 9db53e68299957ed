#include <array>

#include <fmt/format.h>

#include "common/text/text.hpp"
#include "common/trace/formats.hpp"

namespace kernelpad::tracing {
namespace {

// Releases rename, add and reorder columns. The last name of a list may be that of rocprof, before version 3.
class RocprofReader {
public:
    RocprofReader(RowReader& rows, Trace& trace, SourceId source) : m_rows(rows), m_trace(trace), m_source(source) {}

    void read() {
        while (m_rows.next_row()) {
            m_rows.require_fields();
            m_texts.clear();
            Event event;
            read_span(m_rows, m_start, m_end, event);
            const JsonText correlation = number(m_correlation);
            if (m_kernel_name != std::string::npos) {
                read_kernel(event, correlation);
            } else if (m_direction != std::string::npos) {
                read_copy(event, correlation);
            } else if (m_function != std::string::npos) {
                read_call(event, correlation);
            } else {
                read_operation(event);
            }
            if (event.name.empty() && event.category != "user_annotation") {
                throw m_rows.error("the row has no Kernel_Name, Function or Operation");
            }
            m_trace.add(event);
        }
    }

private:
    using Column = RowReader::Column;
    using Triple = std::array<Column, 3>;

    [[nodiscard]] Triple columns_of(const std::string& stem) const {
        return {m_rows.column({stem + "_X"}), m_rows.column({stem + "_Y"}), m_rows.column({stem + "_Z"})};
    }

    JsonText number(Column column) { return m_texts.integer(m_rows.integer(column)); }

    // "Agent 4" or, in older releases, 4.
    [[nodiscard]] std::string agent(Column column) const {
        const std::string_view text = m_rows.id(column);
        return fmt::format("GPU (agent {})", text.substr(text.rfind(' ') + 1));
    }

    // rocprofv3 counts a grid in work-items.
    [[nodiscard]] std::optional<std::int64_t> blocks(std::size_t axis) const {
        const std::optional<std::int64_t> items = m_rows.integer(m_grid[axis]);
        const std::int64_t block = m_rows.integer(m_block[axis]).value_or(0);
        return items && block > 0 ? std::optional(*items / block + (*items % block != 0 ? 1 : 0)) : std::nullopt;
    }

    void read_kernel(Event& event, JsonText correlation) {
        event.name = m_rows.text(m_kernel_name);
        event.category = "kernel";
        event.track = m_trace.tracks.track_id(m_source, agent(m_agent), fmt::format("queue {}", m_rows.id(m_queue)));
        event.link = launch_link(m_source, correlation, m_rows.text(m_guid));
        event.detail = Kernel{.correlation = {correlation},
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
        const Column device = direction.starts_with("host") ? m_destination_agent : m_source_agent;
        event.name = m_texts.keep("Memcpy " + replace_all(direction, "_", " "));
        event.category = "gpu_memcpy";
        event.track = m_trace.tracks.track_id(m_source, agent(device), "copies");
        event.link = launch_link(m_source, correlation, m_rows.text(m_guid));
        event.detail = Copy{.correlation = {correlation}, .stream = {number(m_stream)}, .bytes = {number(m_bytes)}};
    }

    void read_call(Event& event, JsonText correlation) {
        event.name = m_rows.text(m_function);
        event.track = m_trace.tracks.track_id(m_source, fmt::format("Host (pid {})", m_rows.id(m_process)),
                                              fmt::format("thread {}", m_rows.id(m_thread)));
        if (!m_rows.text(m_domain).starts_with("MARKER")) {
            // Kineto's category for HIP too.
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

    // Scratch memory, allocations and whatever later releases trace.
    void read_operation(Event& event) {
        event.name = m_rows.text(m_operation);
        event.category = "gpu_operation";
        event.track = m_trace.tracks.track_id(m_source, agent(m_agent), "operations");
        event.detail = HostOp{};
    }

    RowReader& m_rows;
    Trace& m_trace;
    SourceId m_source;
    ArgTexts m_texts;

    Column m_start = m_rows.required_column({"Start_Timestamp", "BeginNs"});
    Column m_end = m_rows.required_column({"End_Timestamp", "EndNs"});
    Column m_correlation = m_rows.column({"Correlation_Id"});
    // Tells the processes of a merged recording apart.
    Column m_guid = m_rows.column({"Guid"});
    Column m_kernel_name = m_rows.column({"Kernel_Name", "KernelName"});
    Column m_direction = m_rows.column({"Direction"});
    Column m_function = m_rows.column({"Function"});
    Column m_operation = m_rows.column({"Operation", "Name"});
    Column m_domain = m_rows.column({"Domain"});
    Column m_process = m_rows.column({"Process_Id"});
    Column m_thread = m_rows.column({"Thread_Id"});
    Column m_agent = m_rows.column({"Agent_Id", "gpu-id"});
    Column m_source_agent = m_rows.column({"Source_Agent_Id"});
    Column m_destination_agent = m_rows.column({"Destination_Agent_Id"});
    Column m_queue = m_rows.column({"Queue_Id", "queue-id"});
    Column m_stream = m_rows.column({"Stream_Id"});
    Column m_bytes = m_rows.column({"Bytes"});
    Column m_registers = m_rows.column({"VGPR_Count"});
    Column m_scalar_registers = m_rows.column({"SGPR_Count"});
    Column m_shared = m_rows.column({"LDS_Block_Size", "Group_Segment_Size"});
    Column m_scratch = m_rows.column({"Scratch_Size", "Private_Segment_Size"});
    Triple m_grid = columns_of("Grid_Size");
    Triple m_block = columns_of("Workgroup_Size");
};

}  // namespace

void read_rocprof_rows(RowReader& rows, Trace& trace, SourceId source) {
    RocprofReader(rows, trace, source).read();
}

}  // namespace kernelpad::tracing
