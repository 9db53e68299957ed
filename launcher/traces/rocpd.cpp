#include <fmt/format.h>

#include "common/trace/formats.hpp"
#include "launcher/traces/database_readers.hpp"

namespace kernelpad {
namespace {

// The views have kept their columns while the tables under them changed. The names are those of rocprofv3's CSV.
struct RocpdView {
    std::string view;
    // Which it joins with others, and so loses rows of if the file is incomplete.
    std::string table;
    std::vector<ProfileDatabase::Field> fields;
};

RocpdView rocpd_kernels() {
    return {"kernels",
            "rocpd_kernel_dispatch",
            {{"Kernel_Name", "name"},
             {"Agent_Id", "agent_abs_index"},
             {"Queue_Id", "queue_id"},
             {"Stream_Id", "stream_id"},
             {"VGPR_Count", "vgpr_count"},
             {"SGPR_Count", "sgpr_count"},
             {"LDS_Block_Size", "lds_size"},
             {"Scratch_Size", "scratch_size"},
             {"Grid_Size_X", "grid_x"},
             {"Grid_Size_Y", "grid_y"},
             {"Grid_Size_Z", "grid_z"},
             {"Workgroup_Size_X", "workgroup_x"},
             {"Workgroup_Size_Y", "workgroup_y"},
             {"Workgroup_Size_Z", "workgroup_z"}}};
}

RocpdView rocpd_copies() {
    return {"memory_copies",
            "rocpd_memory_copy",
            {{"Direction", "name"},
             {"Source_Agent_Id", "src_agent_abs_index"},
             {"Destination_Agent_Id", "dst_agent_abs_index"},
             {"Stream_Id", "stream_id"},
             {"Bytes", "size"}}};
}

RocpdView rocpd_calls(const ProfileDatabase& database) {
    // A ROCTX range is named after the function that opened it, and has its label among its extra data.
    const std::string label = "iif(json_valid(extdata), coalesce(json_extract(extdata, '$.message'), name), name)";
    return {"regions",
            "rocpd_region",
            {{"Function", "name", database.has("regions", "extdata") ? label : ""},
             {"Domain", "category"},
             {"Process_Id", "pid"},
             {"Thread_Id", "tid"}}};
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
    for (RocpdView& part : std::array{rocpd_kernels(), rocpd_copies(), rocpd_calls(database)}) {
        const std::uint64_t before = trace.events_read();
        if (database.has(part.view)) {
            // The stack's id is what the CSV calls the correlation. The column of that name holds another.
            part.fields.insert(part.fields.end(), {{"Start_Timestamp", "start"},
                                                   {"End_Timestamp", "end"},
                                                   {"Correlation_Id", "stack_id"},
                                                   {"Guid", "guid"}});
            read_rocprof_rows(*database.select(part.view, part.fields), trace, source);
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
