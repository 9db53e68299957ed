#include <array>

#include <fmt/format.h>

#include "common/text/text.hpp"
#include "common/trace/formats.hpp"

namespace kernelpad::tracing {
namespace {

// Releases rename, add and reorder columns.
class RocprofReader {
public:
    RocprofReader(CsvReader& csv, Trace& trace, SourceId source) : m_csv(csv), m_trace(trace), m_source(source) {}

    void read() {
        while (m_csv.next_row()) {
            m_texts.clear();
            Event event;
            read_span(m_csv, m_start, m_end, event);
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
                throw m_csv.error("the row has no Kernel_Name, Function or Operation");
            }
            m_trace.add(event);
        }
    }

private:
    using Column = CsvReader::Column;
    using Triple = std::array<Column, 3>;

    [[nodiscard]] Triple columns_of(const std::string& stem) const {
        return {m_csv.column({stem + "_X"}), m_csv.column({stem + "_Y"}), m_csv.column({stem + "_Z"})};
    }

    JsonText number(Column column) { return m_texts.integer(m_csv.integer(column)); }

    // "Agent 4" or, in older releases, 4.
    [[nodiscard]] std::string agent(Column column) const {
        const std::string_view text = m_csv.id(column);
        return fmt::format("GPU (agent {})", text.substr(text.rfind(' ') + 1));
    }

    // rocprofv3 counts a grid in work-items.
    [[nodiscard]] std::optional<std::int64_t> blocks(std::size_t axis) const {
        const std::optional<std::int64_t> items = m_csv.integer(m_grid[axis]);
        const std::int64_t block = m_csv.integer(m_block[axis]).value_or(0);
        return items && block > 0 ? std::optional(*items / block + (*items % block != 0 ? 1 : 0)) : std::nullopt;
    }

    void read_kernel(Event& event, JsonText correlation) {
        event.name = m_csv.text(m_kernel_name);
        event.category = "kernel";
        event.track = m_trace.tracks.track_id(m_source, agent(m_agent), fmt::format("queue {}", m_csv.id(m_queue)));
        event.link = launch_link(m_source, correlation);
        event.detail = Kernel{
            .correlation = {correlation},
            .stream = {number(m_stream)},
            .grid = {m_texts.triple(blocks(0), blocks(1), blocks(2))},
            .block = {m_texts.triple(m_csv.integer(m_block[0]), m_csv.integer(m_block[1]), m_csv.integer(m_block[2]))},
            .registers = {number(m_registers)},
            .scalar_registers = {number(m_scalar_registers)},
            .shared_bytes = {number(m_shared)},
            .scratch_bytes = {number(m_scratch)}};
    }

    void read_copy(Event& event, JsonText correlation) {
        const std::string direction = to_lower(replace_all(m_csv.text(m_direction), "MEMORY_COPY_", ""));
        const Column device = direction.starts_with("host") ? m_destination_agent : m_source_agent;
        event.name = m_texts.keep("Memcpy " + replace_all(direction, "_", " "));
        event.category = "gpu_memcpy";
        event.track = m_trace.tracks.track_id(m_source, agent(device), "copies");
        event.link = launch_link(m_source, correlation);
        event.detail = Copy{.correlation = {correlation}, .stream = {number(m_stream)}, .bytes = {number(m_bytes)}};
    }

    void read_call(Event& event, JsonText correlation) {
        event.name = m_csv.text(m_function);
        event.track = m_trace.tracks.track_id(m_source, fmt::format("Host (pid {})", m_csv.id(m_process)),
                                              fmt::format("thread {}", m_csv.id(m_thread)));
        if (!m_csv.text(m_domain).starts_with("MARKER")) {
            // Kineto's category for HIP too.
            event.category = "cuda_runtime";
            event.link = launch_link(m_source, correlation);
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
        event.name = m_csv.text(m_operation);
        event.category = "gpu_operation";
        event.track = m_trace.tracks.track_id(m_source, agent(m_agent), "operations");
        event.detail = HostOp{};
    }

    CsvReader& m_csv;
    Trace& m_trace;
    SourceId m_source;
    ArgTexts m_texts;

    Column m_start = m_csv.required_column("Start_Timestamp");
    Column m_end = m_csv.required_column("End_Timestamp");
    Column m_correlation = m_csv.column({"Correlation_Id"});
    Column m_kernel_name = m_csv.column({"Kernel_Name"});
    Column m_direction = m_csv.column({"Direction"});
    Column m_function = m_csv.column({"Function"});
    Column m_operation = m_csv.column({"Operation", "Name"});
    Column m_domain = m_csv.column({"Domain"});
    Column m_process = m_csv.column({"Process_Id"});
    Column m_thread = m_csv.column({"Thread_Id"});
    Column m_agent = m_csv.column({"Agent_Id"});
    Column m_source_agent = m_csv.column({"Source_Agent_Id"});
    Column m_destination_agent = m_csv.column({"Destination_Agent_Id"});
    Column m_queue = m_csv.column({"Queue_Id"});
    Column m_stream = m_csv.column({"Stream_Id"});
    Column m_bytes = m_csv.column({"Bytes"});
    Column m_registers = m_csv.column({"VGPR_Count"});
    Column m_scalar_registers = m_csv.column({"SGPR_Count"});
    Column m_shared = m_csv.column({"LDS_Block_Size", "Group_Segment_Size"});
    Column m_scratch = m_csv.column({"Scratch_Size", "Private_Segment_Size"});
    Triple m_grid = columns_of("Grid_Size");
    Triple m_block = columns_of("Workgroup_Size");
};

}  // namespace

void read_rocprof_csv(CsvReader& csv, Trace& trace, SourceId source) {
    RocprofReader(csv, trace, source).read();
}

}  // namespace kernelpad::tracing
