#include "common/job/result.hpp"

namespace kernelpad {
namespace {

json::value value_of(const CompileResult& build) {
    return json::object{
        {"nvcc_found", build.nvcc_found},
        {"nvcc_version", build.nvcc_version},
        {"success", build.success},
        {"command", build.command},
        {"stdout", build.out},
        {"stderr", build.err},
        {"exit_code", build.exit_code},
    };
}

json::value value_of(const RunResult& run) {
    return json::object{
        {"success", run.success},
        {"passed", run.passed},
        {"command", run.command},
        {"stdout", run.out},
        {"stderr", run.err},
        {"exit_code", run.exit_code},
        {"duration", run.duration_seconds},
        {"result", run.result.members()},
    };
}

json::value value_of(const ProfileResult& profile) {
    return json::object{
        {"profiler", profile.profiler},
        {"trace", profile.trace},
        {"download_url", json_or_null(profile.download_url)},
    };
}

json::value value_of(const ResourceUsage& usage) {
    return json::object{{"cpu_seconds", usage.cpu_seconds}, {"peak_memory_bytes", usage.peak_memory_bytes}};
}

json::value value_of(const WorkflowRun& run) {
    json::object object{
        {"id", run.id},     {"attempt", run.attempt},         {"html_url", run.html_url},
        {"repo", run.repo}, {"head_branch", run.head_branch}, {"head_sha", run.head_sha},
        {"name", run.name},
    };
    set_if_known(object, "job_id", run.job_id.value_or(0));
    return object;
}

template <typename T>
json::value value_of(const std::optional<T>& part) {
    return part ? value_of(*part) : json::value();
}

json::object resources_json(const KernelResources& kernel) {
    return {
        {"name", kernel.name},
        {"registers", kernel.registers},
        {"shared_bytes", kernel.shared_bytes},
        {"spills", kernel.spills},
    };
}

json::object task_json(const TaskLabel& task) {
    json::object object;
    set_if_known(object, "name", task.name);
    set_if_known(object, "category", task.category);
    set_if_known(object, "lang", task.lang);
    set_if_known(object, "mode", task.mode);
    return object;
}

// Keys that `object` has already stay as they are.
void add_members(json::object& object, const json::object& more) {
    for (const auto& [key, value] : more) {
        object.emplace(key, value);
    }
}

json::object eval_json(const EvalResult& run) {
    json::object object{
        {"start", format_precise_time(run.start)},
        {"end", format_precise_time(run.end)},
        {"compilation", value_of(run.compilation)},
        {"run", value_of(run.run)},
        {"profile", value_of(run.profile)},
        {"verdict", name_of(run.verdict)},
        {"reason", run.reason},
        {"warnings", json_array(run.warnings)},
        {"resources", json_array(run.resources, resources_json)},
        {"usage", value_of(run.usage)},
        {"gpu_state", run.gpu_state},
    };
    if (run.is_profile()) {
        object["trace_id"] = json_or_null(run.trace_id);
        object["kernels"] = json_array(run.kernels, [](const KernelSummary& kernel) { return to_json(kernel); });
        object["dropped_metadata"] = json_array(run.dropped_metadata);
        object["share_url"] = json_or_null(run.share_url);
        object["perfetto_url"] = json_or_null(run.perfetto_url);
    }
    add_members(object, run.unknown);
    return object;
}

}  // namespace

json::object to_json(const SystemInfo& system) {
    return {
        {"gpu", system.gpu},           {"device_count", system.device_count}, {"cpu", system.cpu},
        {"runtime", system.runtime},   {"platform", system.platform},         {"torch", system.torch},
        {"hostname", system.hostname},
    };
}

json::object to_json(const Machine& machine) {
    json::object object;
    set_if_known(object, "cpu_count", machine.cpu_count);
    set_if_known(object, "memory_bytes", machine.memory_bytes);
    set_if_known(object, "gpu_memory_bytes", machine.gpu_memory_bytes);
    set_if_known(object, "gpu_arch", machine.gpu_arch);
    set_if_known(object, "driver_version", machine.driver_version);
    set_if_known(object, "compiler", machine.compiler);
    set_if_known(object, "compiler_version", machine.compiler_version);
    return object;
}

json::object to_json(const KernelSummary& kernel) {
    json::object object{{"name", kernel.name}, {"calls", kernel.calls}, {"total_ns", kernel.total_ns}};
    add_members(object, kernel.details);
    return object;
}

json::object to_json(const Result& result) {
    json::object runs;
    for (const EvalResult& run : result.runs) {
        runs[run.key] = eval_json(run);
    }
    json::object object{
        {"schema_version", k_result_schema_version},
        {"verdict", name_of(result.verdict)},
        {"score", json_or_null(result.score_seconds)},
        {"success", result.success},
        {"error", result.error},
        {"warnings", json_array(result.warnings)},
        {"task", task_json(result.task)},
        {"system", to_json(result.system)},
        {"machine", to_json(result.machine)},
        {"isolation", result.isolation},
        {"runs", std::move(runs)},
        {"workflow_run", value_of(result.workflow_run)},
        {"artifacts", json_array(result.artifacts, [](const Artifact& artifact) { return to_json(artifact); })},
    };
    add_members(object, result.unknown);
    return object;
}

}  // namespace kernelpad
