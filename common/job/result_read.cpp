#include <fmt/core.h>

#include "common/job/judge.hpp"
#include "common/job/result.hpp"
#include "common/json/fields.hpp"

namespace kernelpad {
namespace {

std::uint64_t count_in(const Fields& fields, std::string_view key) {
    return fields.get_or<std::uint64_t>(key, 0);
}

std::vector<std::string> strings_in(const Fields& fields, std::string_view key) {
    return fields.get_or<std::vector<std::string>>(key, {});
}

WallTime time_in(const Fields& fields, std::string_view key) {
    const std::optional<WallTime> time = parse_time(fields.get<std::string>(key));
    return time ? *time : throw fields.error(key, "must be a time in ISO 8601");
}

std::optional<Verdict> verdict_in(const Fields& fields) {
    const std::optional<std::string> name = fields.find<std::string>("verdict");
    if (!name) {
        return std::nullopt;
    }
    const std::optional<Verdict> verdict = find_enum<Verdict>(*name);
    return verdict ? verdict : throw fields.error("verdict", "must be one of: " + enum_choices<Verdict>());
}

json::object members_beyond(const Fields& fields, std::initializer_list<std::string_view> known) {
    json::object others;
    for (const auto& [key, value] : fields.members()) {
        if (std::ranges::count(known, std::string_view(key)) == 0) {
            others[key] = value;
        }
    }
    return others;
}

template <typename Read>
auto read_part(const Fields& fields, std::string_view key, Read read) {
    const std::optional<Fields> part = fields.find_object(key);
    return part ? std::optional(read(*part)) : std::nullopt;
}

template <typename Read>
auto read_parts(const Fields& fields, std::string_view key, Read read) {
    std::vector<decltype(read(fields))> parts;
    for (const Fields& part : fields.objects(key)) {
        parts.push_back(read(part));
    }
    return parts;
}

SystemInfo read_system(const Fields& fields) {
    return {
        .gpu = fields.text("gpu"),
        .device_count = fields.get_or<std::int64_t>("device_count", 1),
        .cpu = fields.text("cpu"),
        .runtime = fields.text("runtime"),
        .platform = fields.text("platform"),
        .torch = fields.text("torch"),
        .hostname = fields.text("hostname"),
    };
}

Machine read_machine(const Fields& fields) {
    return {
        .cpu_count = count_in(fields, "cpu_count"),
        .memory_bytes = count_in(fields, "memory_bytes"),
        .gpu_memory_bytes = count_in(fields, "gpu_memory_bytes"),
        .gpu_arch = fields.text("gpu_arch"),
        .driver_version = fields.text("driver_version"),
        .compiler = fields.text("compiler"),
        .compiler_version = fields.text("compiler_version"),
    };
}

CompileResult read_compilation(const Fields& fields) {
    return {
        .nvcc_found = fields.get<bool>("nvcc_found"),
        .nvcc_version = fields.text("nvcc_version"),
        .success = fields.get<bool>("success"),
        .command = fields.text("command"),
        .out = fields.text("stdout"),
        .err = fields.text("stderr"),
        .exit_code = static_cast<int>(fields.get<std::int64_t>("exit_code")),
    };
}

ResultLines read_lines(const Fields& fields) {
    ResultLines lines;
    for (const auto& [key, value] : fields.members()) {
        lines.set(key, python_str(value));
    }
    return lines;
}

RunResult read_run(const Fields& fields) {
    return {
        .success = fields.get<bool>("success"),
        .passed = fields.get<bool>("passed"),
        .command = fields.text("command"),
        .out = fields.text("stdout"),
        .err = fields.text("stderr"),
        .exit_code = static_cast<int>(fields.get<std::int64_t>("exit_code")),
        .duration_seconds = fields.get_or("duration", 0.0),
        .result = read_part(fields, "result", read_lines).value_or(ResultLines{}),
    };
}

ProfileResult read_profile(const Fields& fields) {
    return {fields.text("profiler"), fields.text("trace"), fields.find<std::string>("download_url")};
}

KernelResources read_resources(const Fields& fields) {
    return {fields.text("name"), count_in(fields, "registers"), count_in(fields, "shared_bytes"),
            count_in(fields, "spills")};
}

KernelSummary read_kernel(const Fields& fields) {
    return {fields.text("name"), count_in(fields, "calls"), count_in(fields, "total_ns"),
            members_beyond(fields, {"name", "calls", "total_ns"})};
}

ResourceUsage read_usage(const Fields& fields) {
    return {fields.get_or("cpu_seconds", 0.0), count_in(fields, "peak_memory_bytes")};
}

TaskLabel read_task_label(const Fields& fields) {
    return {fields.text("name"), fields.text("category"), fields.text("lang"), fields.text("mode")};
}

WorkflowRun read_workflow_run(const Fields& fields) {
    return {
        .id = count_in(fields, "id"),
        .attempt = count_in(fields, "attempt"),
        .html_url = fields.text("html_url"),
        .repo = fields.text("repo"),
        .head_branch = fields.text("head_branch"),
        .head_sha = fields.text("head_sha"),
        .name = fields.text("name"),
        .job_id = fields.find<std::uint64_t>("job_id"),
    };
}

EvalResult read_eval(std::string_view key, const Fields& fields) {
    EvalResult run;
    run.key = key;
    run.start = time_in(fields, "start");
    run.end = time_in(fields, "end");
    run.compilation = read_part(fields, "compilation", read_compilation);
    run.run = read_part(fields, "run", read_run);
    run.profile = read_part(fields, "profile", read_profile);
    run.verdict = verdict_in(fields).value_or(verdict_from_fields(run));
    run.reason = fields.text("reason");
    run.warnings = strings_in(fields, "warnings");
    run.resources = read_parts(fields, "resources", read_resources);
    run.usage = read_part(fields, "usage", read_usage);
    if (const json::value* state = fields.raw("gpu_state")) {
        run.gpu_state = *state;
    }
    run.trace_id = fields.find<std::string>("trace_id");
    run.kernels = read_parts(fields, "kernels", read_kernel);
    run.dropped_metadata = strings_in(fields, "dropped_metadata");
    run.share_url = fields.find<std::string>("share_url");
    run.perfetto_url = fields.find<std::string>("perfetto_url");
    run.unknown = members_beyond(
        fields, {"start", "end", "compilation", "run", "profile", "verdict", "reason", "warnings", "resources", "usage",
                 "gpu_state", "trace_id", "kernels", "dropped_metadata", "share_url", "perfetto_url"});
    return run;
}

}  // namespace

Result result_from_json(const json::value& value, std::string_view what, ErrorKind kind) {
    const Fields fields(value, fmt::format("{}: result", what), kind);
    if (const std::uint64_t version = count_in(fields, "schema_version"); version > k_result_schema_version) {
        throw Error(kind,
                    fmt::format("{} has schema_version {}, and this kernelpad reads up to {}", what, version,
                                k_result_schema_version),
                    "upgrade kernelpad");
    }

    Result result;
    result.success = fields.get_or("success", true);
    // What --json prints for a job that could not be carried out has no runs.
    if (result.success || fields.raw("runs") != nullptr) {
        const Fields runs = fields.object("runs");
        for (const json::key_value_pair& run : runs.members()) {
            result.runs.push_back(read_eval(run.key(), runs.object(run.key())));
        }
    }
    result.error = fields.text("error");
    result.system = read_part(fields, "system", read_system).value_or(SystemInfo{});
    result.verdict = verdict_in(fields).value_or(result.success ? overall_verdict(result.runs) : Verdict::error);
    result.score_seconds = fields.find<double>("score");
    result.isolation = fields.text("isolation");
    result.task = read_part(fields, "task", read_task_label).value_or(TaskLabel{});
    result.machine = read_part(fields, "machine", read_machine).value_or(Machine{});
    result.warnings = strings_in(fields, "warnings");
    result.workflow_run = read_part(fields, "workflow_run", read_workflow_run);
    result.artifacts = read_parts(fields, "artifacts", artifact_from_json);
    result.unknown = members_beyond(fields, {"schema_version", "runs", "success", "error", "system", "verdict", "score",
                                             "isolation", "task", "machine", "warnings", "workflow_run", "artifacts"});
    return result;
}

}  // namespace kernelpad
