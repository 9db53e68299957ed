#include <algorithm>

#include "common/base/limits.hpp"
#include "common/job/cases.hpp"
#include "common/text/text.hpp"
#include "launcher/results/record_formats.hpp"
#include "launcher/results/timings.hpp"

// Nothing unknown is written: the uploader fills in only the keys that a record lacks.
namespace kernelpad {
namespace {

json::object known_texts(std::initializer_list<std::pair<std::string_view, std::string>> members) {
    json::object object;
    for (const auto& [key, text] : members) {
        set_if_known(object, key, text);
    }
    return object;
}

std::string device_kind(const SystemInfo& system) {
    return system.runtime.empty() && system.gpu.empty() ? "cpu" : to_lower(system.runtime);
}

std::string backend_of(const Result& result) {
    const std::string& lang = result.task.lang;
    return lang == "cu" ? "cuda" : lang == "py" ? "python" : lang.empty() ? device_kind(result.system) : lang;
}

json::object run_metadata(const Result& result, const EvalResult& stage) {
    json::object record{
        {"timestamp", std::chrono::system_clock::to_time_t(stage.end)},
        {"schema_version", "v3"},
    };
    const WorkflowRun run = result.workflow_run.value_or(WorkflowRun{});
    set_if_known(record, "name", run.name.empty() ? result.task.name : run.name);
    const Commit commit = recorded_commit(result);
    set_if_known(record, "repo", commit.repo);
    set_if_known(record, "head_branch", commit.branch);
    set_if_known(record, "head_sha", commit.sha);
    set_if_known(record, "workflow_id", run.id);
    set_if_known(record, "run_attempt", run.attempt);
    set_if_known(record, "job_id", run.job_id.value_or(0));
    return record;
}

json::object runner_of(const Result& result) {
    const SystemInfo& system = result.system;
    const auto whole_gib = [](std::uint64_t bytes) { return (bytes + k_gib / 2) / k_gib; };
    json::object runner =
        known_texts({{"name", device_kind(system)}, {"type", hardware_name(system)}, {"cpu_info", system.cpu}});
    set_if_known(runner, "cpu_count", result.machine.cpu_count);
    set_if_known(runner, "avail_mem_in_gb", whole_gib(result.machine.memory_bytes));
    if (!system.gpu.empty()) {
        runner["gpu_info"] = hardware_name(system);
        set_if_known(runner, "gpu_count", std::max<std::int64_t>(system.device_count, 0));
        set_if_known(runner, "avail_gpu_mem_in_gb", whole_gib(result.machine.gpu_memory_bytes));
    }
    set_if_known(runner, "extra_info",
                 known_texts({{"hostname", system.hostname},
                              {"platform", system.platform},
                              {"gpu_arch", result.machine.gpu_arch},
                              {"machine", result.machine.name}}));
    return runner;
}

json::object dependencies_of(const Result& result) {
    json::object compiler = known_texts({{"version", result.machine.compiler_version}});
    set_if_known(compiler, "extra_info", known_texts({{"name", result.machine.compiler}}));
    json::object dependencies;
    set_if_known(dependencies, "compiler", compiler);
    set_if_known(dependencies, "driver", known_texts({{"version", result.machine.driver_version}}));
    set_if_known(dependencies, "torch", known_texts({{"version", result.system.torch}}));
    if (const std::optional<WorkflowRun>& run = result.workflow_run) {
        set_if_known(dependencies, "workflow",
                     known_texts({{"repo", run->repo}, {"branch", run->head_branch}, {"sha", run->head_sha}}));
    }
    return dependencies;
}

// A spec is only text, so this names the Python type that the value's spelling suggests.
std::string_view type_of_input(std::string_view value) {
    if (parse_number<std::int64_t>(value) || parse_number<std::uint64_t>(value)) {
        return "int";
    }
    if (parse_number<double>(value)) {
        return "float";
    }
    return value == "True" || value == "False" ? "bool" : value.starts_with('[') ? "list" : "str";
}

json::object inputs_of(const CaseResult& one) {
    json::object inputs;
    for (const auto& [name, value] : parse_spec(one.spec)) {
        json::object input{{"dtype", type_of_input(value)}};
        set_if_known(input, "extra_info", known_texts({{"value", value}}));
        inputs[name] = std::move(input);
    }
    return inputs;
}

json::object model_of(const Result& result, const CaseResult& one) {
    const TaskLabel& task = result.task;
    json::object model = known_texts({{"name", task.name},
                                      {"type", task.category.empty() ? "kernel" : task.category},
                                      {"backend", backend_of(result)}});
    set_if_known(model, "extra_info", known_texts({{"spec", one.spec}, {"task_sha256", task.sha256}}));
    return model;
}

}  // namespace

json::array v3_records(const Result& result, const EvalResult& stage) {
    json::object shared = run_metadata(result, stage);
    shared["benchmark"] = json::object{
        {"name", "kernelpad"},
        {"extra_info", known_texts({{"stage", stage.key},
                                    {"device", device_kind(result.system)},
                                    {"arch", hardware_name(result.system)},
                                    {"audit", audit_status(result)},
                                    {"baseline", result.baseline},
                                    {"dirty", recorded_commit(result).is_dirty ? "true" : ""}})},
    };
    shared["runners"].emplace_array().emplace_back(runner_of(result));
    set_if_known(shared, "dependencies", dependencies_of(result));

    json::array records;
    for (const CaseResult& one : timed_cases(stage)) {
        json::object record = shared;
        record["model"] = model_of(result, one);
        set_if_known(record, "inputs", inputs_of(one));
        const auto add_record = [&](std::string_view metric, double value) {
            record["metric"] = json::object{{"name", metric}, {"benchmark_values", json::array(1, value)}};
            records.emplace_back(record);
        };
        for (const Metric& metric : k_metrics) {
            if (const std::optional<double> value = metric.value_for(one)) {
                add_record(metric.name, *value);
            }
        }
        if (one.speedup) {
            add_record(k_speedup_metric, one.speedup->value);
        }
    }
    return records;
}

}  // namespace kernelpad
