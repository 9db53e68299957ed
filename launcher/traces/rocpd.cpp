#include <fmt/format.h>

#include "common/trace/formats.hpp"
#include "launcher/traces/database_readers.hpp"

namespace kernelpad {
namespace {

// rocpd's views change less between releases than the tables under them. Their columns are read under the names that
// rocprofv3's CSV uses.
struct RocpdView {
    std::string view;
    // The view joins this table with others, and so loses some of its rows if the file is incomplete.
    std::string table;
    std::vector<ProfileDatabase::Field> fields;
    std::string start = "start";
    std::string end = "end";
    std::string condition = "true";
};

ProfileDatabase::Field rocpd_agent(const ProfileDatabase& database, const std::string& view, std::string name,
                                   const std::string& prefix = {}) {
    return {std::move(name),
            database.first_column(view, {prefix + "agent_abs_index", prefix + "agent_absolute_index"})};
}

// In ROCm 7.0 the view has no register counts, but the kernel's symbol has them.
ProfileDatabase::Field rocpd_registers(const ProfileDatabase& database, std::string name, const std::string& in_view,
                                       const std::string& in_symbol) {
    const std::string symbols = "rocpd_info_kernel_symbol";
    const std::string column = database.first_column("kernels", {in_view, in_symbol});
    if (database.has("kernels", column) || !database.has(symbols, in_symbol)) {
        return {std::move(name), column};
    }
    return {std::move(name), "kernel_id",
            fmt::format("(SELECT s.{} FROM {} s WHERE s.id = kernels.kernel_id AND s.guid = kernels.guid)", in_symbol,
                        symbols)};
}

RocpdView rocpd_kernels(const ProfileDatabase& database) {
    return {"kernels",
            "rocpd_kernel_dispatch",
            {{"Kernel_Name", "name"},
             rocpd_agent(database, "kernels", "Agent_Id"),
             {"Queue_Id", "queue_id"},
             {"Stream_Id", "stream_id"},
             rocpd_registers(database, "VGPR_Count", "vgpr_count", "arch_vgpr_count"),
             rocpd_registers(database, "SGPR_Count", "sgpr_count", "sgpr_count"),
             {"LDS_Block_Size", database.first_column("kernels", {"lds_size", "lds_block_size"})},
             {"Scratch_Size", "scratch_size"},
             {"Grid_Size_X", "grid_x"},
             {"Grid_Size_Y", "grid_y"},
             {"Grid_Size_Z", "grid_z"},
             {"Workgroup_Size_X", "workgroup_x"},
             {"Workgroup_Size_Y", "workgroup_y"},
             {"Workgroup_Size_Z", "workgroup_z"}}};
}

RocpdView rocpd_copies(const ProfileDatabase& database) {
    const std::string view = "memory_copies";
    return {view,
            "rocpd_memory_copy",
            {{"Direction", "name"},
             rocpd_agent(database, view, "Source_Agent_Id", "src_"),
             rocpd_agent(database, view, "Destination_Agent_Id", "dst_"),
             {"Stream_Id", "stream_id"},
             {"Bytes", "size"}}};
}

// The type is ALLOC or FREE, for example, and the level is REAL, VIRTUAL or SCRATCH.
RocpdView rocpd_allocations(const ProfileDatabase& database) {
    const std::string view = "memory_allocations";
    return {view,
            "rocpd_memory_allocate",
            {{"Operation", "level", "coalesce(level || '_', '') || coalesce(type, 'MEMORY')"},
             rocpd_agent(database, view, "Agent_Id")}};
}

std::vector<ProfileDatabase::Field> rocpd_call_fields(const ProfileDatabase& database, const std::string& view) {
    // A ROCTX range or mark has its label among its extra data, and is not named after it.
    const std::string label = "iif(json_valid(extdata), coalesce(json_extract(extdata, '$.message'), name), name)";
    return {{"Function", "name", database.has(view, "extdata") ? label : ""},
            {"Domain", "category"},
            {"Process_Id", "pid"},
            {"Thread_Id", "tid"}};
}

RocpdView rocpd_calls(const ProfileDatabase& database) {
    return {"regions", "rocpd_region", rocpd_call_fields(database, "regions")};
}

// rocprofv3 stores a mark, and any call without a duration, as a sample. Other tools store readings of counters there.
RocpdView rocpd_marks(const ProfileDatabase& database) {
    return {.view = "samples",
            .table = "rocpd_sample",
            .fields = rocpd_call_fields(database, "samples"),
            .start = "timestamp",
            .end = "timestamp",
            .condition = "category LIKE '%API%'"};
}

}  // namespace

bool read_rocpd(const ProfileDatabase& database, tracing::Trace& trace, const fs::path& path,
                const tracing::ReadOptions& options) {
    if (!database.has("kernels", "start") && !database.has("rocpd_kernel_dispatch")) {
        return false;
    }
    if (!database.has("kernels")) {
        throw bad_input("it is a rocpd database without its view `kernels`",
                        "convert it with: rocpd convert -i FILE -f csv");
    }
    const tracing::SourceId source = add_source(trace, path, options, tracing::Clock::boot, options.boot_time_ns);
    const std::uint64_t before_all = trace.events_read();
    for (RocpdView& part : std::array{rocpd_kernels(database), rocpd_copies(database), rocpd_allocations(database),
                                      rocpd_calls(database), rocpd_marks(database)}) {
        const std::uint64_t before = trace.events_read();
        if (database.has(part.view)) {
            // The stack's id is what the CSV calls the correlation. The column of that name holds another id.
            part.fields.insert(part.fields.end(), {{"Start_Timestamp", part.start},
                                                   {"End_Timestamp", part.end},
                                                   {"Correlation_Id", "stack_id"},
                                                   {"Guid", "guid"}});
            read_rocprof_rows(*database.select(part.view, part.fields, part.condition), trace, source, path);
        }
        const std::uint64_t stored =
            database.has(part.table) ? database.integer("SELECT count(*) FROM " + part.table) : 0;
        if (const std::uint64_t read = trace.events_read() - before; read < stored) {
            trace.warnings.push_back(fmt::format("{} is incomplete: {} of the {} rows of {} could not be used",
                                                 path.filename().string(), stored - read, stored, part.table));
        }
    }
    if (trace.events_read() == before_all) {
        throw tracing::NoTimeline("a rocpd database without kernels, copies or calls",
                                  "record with: rocprofv3 --kernel-trace --hip-trace -- PROGRAM");
    }
    return true;
}

}  // namespace kernelpad
