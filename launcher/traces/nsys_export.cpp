#include <fmt/format.h>

#include "common/trace/formats.hpp"
#include "launcher/traces/database_readers.hpp"

namespace kernelpad {
namespace {

using NsysFields = std::vector<ProfileDatabase::Field>;

// The names of the fields are those of our own CUPTI tracer.
struct NsysTable {
    std::string name;
    std::string kind;
    // This column packs the process and, in its low 24 bits, the thread.
    std::string global_id;
    NsysFields fields;
    std::string condition = "true";
    // This is SQL for the time at which a row ends.
    std::string end = "[end]";
};

std::string nsys_string(std::string_view column) {
    return fmt::format("(SELECT value FROM StringIds WHERE id = {})", column);
}

std::vector<NsysTable> nsys_tables(const ProfileDatabase& database) {
    const std::string kernels = "CUPTI_ACTIVITY_KIND_KERNEL";
    const std::string name = database.has(kernels, "demangledName") ? "demangledName" : "shortName";
    const std::string direction =
        "CASE copyKind WHEN 1 THEN ' HtoD' WHEN 2 THEN ' DtoH' WHEN 8 THEN ' DtoD' WHEN 9 THEN ' HtoH' "
        "WHEN 10 THEN ' PtoP' WHEN 11 THEN ' HtoD' WHEN 12 THEN ' DtoH' WHEN 13 THEN ' DtoD' ELSE '' END";
    // A label is stored in place, or was registered beforehand.
    const std::string label =
        database.has("NVTX_EVENTS", "textId") ? fmt::format("coalesce(text, {})", nsys_string("textId")) : "";
    return {
        {kernels,
         "kernel",
         "globalPid",
         {{"Name", name, nsys_string(name)},
          {"Registers", "registersPerThread"},
          {"Bytes", "dynamicSharedMemory", "staticSharedMemory + dynamicSharedMemory"},
          {"Grid_X", "gridX"},
          {"Grid_Y", "gridY"},
          {"Grid_Z", "gridZ"},
          {"Block_X", "blockX"},
          {"Block_Y", "blockY"},
          {"Block_Z", "blockZ"}}},
        {"CUPTI_ACTIVITY_KIND_MEMCPY",
         "gpu_memcpy",
         "globalPid",
         {{"Name", "copyKind", "'Memcpy' || " + direction}, {"Bytes", "bytes"}}},
        {"CUPTI_ACTIVITY_KIND_MEMSET", "gpu_memset", "globalPid", {{"Name", "", "'Memset'"}, {"Bytes", "bytes"}}},
        {"CUPTI_ACTIVITY_KIND_RUNTIME", "cuda_runtime", "globalTid", {{"Name", "nameId", nsys_string("nameId")}}},
        // Types 59 and 60 are ranges. One that was still open when recording stopped lasts until the last NVTX event.
        {"NVTX_EVENTS",
         "user_annotation",
         "globalTid",
         {{"Name", "text", label}},
         "[end] IS NOT NULL OR eventType IN (59, 60)",
         "coalesce([end], (SELECT max(coalesce([end], start)) FROM NVTX_EVENTS))"},
        {"NVTX_EVENTS", "mark", "globalTid", {{"Name", "text", label}}, "[end] IS NULL AND eventType = 34", "start"},
    };
}

}  // namespace

bool read_nsys_export(const ProfileDatabase& database, tracing::Trace& trace, const fs::path& path,
                      const tracing::ReadOptions& options) {
    if (!database.has("StringIds")) {
        return false;
    }
    // Times count from the start of the session, and may lie before it.
    const std::string session = "TARGET_INFO_SESSION_START_TIME";
    const std::int64_t origin_ns =
        database.has(session, "utcEpochNs") ? database.integer("SELECT utcEpochNs FROM " + session) : 0;
    const tracing::SourceId source = add_source(
        trace, path, options, origin_ns > 0 ? tracing::Clock::unix_epoch : tracing::Clock::unknown, std::nullopt);

    const std::uint64_t before = trace.events_read();
    for (NsysTable& table : nsys_tables(database)) {
        if (database.has(table.name)) {
            table.fields.insert(table.fields.end(),
                                {{"Cupti_Kind", "", fmt::format("'{}'", table.kind)},
                                 {"Start", "start", fmt::format("start + {}", origin_ns)},
                                 {"End", "end", fmt::format("{} + {}", table.end, origin_ns)},
                                 {"Id", "correlationId"},
                                 {"Process", table.global_id, fmt::format("({} >> 24) & 0xFFFFFF", table.global_id)},
                                 {"Thread", table.global_id, table.global_id + " & 0xFFFFFF"},
                                 {"Device", "deviceId"},
                                 {"Stream", "streamId"}});
            read_cupti_rows(*database.select(table.name, table.fields, table.condition), trace, source);
        }
    }
    const std::string graphs = "CUPTI_ACTIVITY_KIND_GRAPH_TRACE";
    if (database.has(graphs) && database.integer("SELECT count(*) FROM " + graphs) > 0) {
        trace.warnings.push_back(fmt::format(
            "{} lacks the kernels inside its CUDA graphs; record with: nsys profile --cuda-graph-trace=node",
            path.filename().string()));
    }
    if (trace.events_read() == before) {
        throw tracing::NoTimeline("an Nsight Systems export without CUDA or NVTX events",
                                  "record with: nsys profile --trace=cuda,nvtx --export=sqlite PROGRAM");
    }
    return true;
}

}  // namespace kernelpad
