#include <fmt/core.h>

#include "common/job/candidate_line.hpp"
#include "common/job/judge.hpp"
#include "common/job/result.hpp"
#include "common/job/summary.hpp"
#include "common/job/variants.hpp"
#include "common/json/keys.hpp"

// Each declare() is static and outside an unnamed namespace, where Keys would not find it.
// NOLINTBEGIN(misc-use-anonymous-namespace)
namespace kernelpad {

template <>
struct Codec<ResultLines> {
    static json::value write(const ResultLines& lines) { return lines.members(); }

    static ResultLines read(const Fields& fields, std::string_view key) {
        ResultLines lines;
        const Fields source = fields.object(key);
        for (const auto& [name, value] : source.members()) {
            lines.set(name, python_str(value));
        }
        return lines;
    }
};

namespace {

// The key `cases`. It is worked out afresh for writing, so only what the harness's lines lack is read back.
struct TypedCases {
    const EvalResult* run = nullptr;
    std::map<std::size_t, CaseWork> work;
    std::map<std::size_t, Speedup> speedups;
};

}  // namespace

template <>
struct Codec<TypedCases> {
    static json::value write(const TypedCases& cases) { return cases_to_json(*cases.run); }

    static TypedCases read(const Fields& fields, std::string_view key) {
        TypedCases cases;
        for (const Fields& one : fields.objects(key)) {
            if (const auto work = read_keys<CaseWork>(one); work != CaseWork{}) {
                cases.work[one.get<std::uint64_t>("index")] = work;
            }
            if (one.raw("speedup") != nullptr) {
                cases.speedups[one.get<std::uint64_t>("index")] = read_keys<Speedup>(one.object("speedup"));
            }
        }
        return cases;
    }
};

void declare(Keys& keys, Speedup& speedup) {
    keys.require("value", speedup.value);
    keys.add("low", speedup.low);
    keys.add("high", speedup.high);
    keys.add("baseline_ns", speedup.baseline_ns);
}

static void declare(Keys& keys, SystemInfo& system) {
    keys.add("gpu", system.gpu);
    keys.add("device_count", system.device_count);
    keys.add("cpu", system.cpu);
    keys.add("runtime", system.runtime);
    keys.add("platform", system.platform);
    keys.add("torch", system.torch);
    keys.add("hostname", system.hostname);
    if (keys.lacks("device_count")) {
        system.device_count = 1;
    }
}

static void declare(Keys& keys, Machine& machine) {
    keys.add_if_set("name", machine.name);
    keys.add_if_set("cpu_count", machine.cpu_count);
    keys.add_if_set("memory_bytes", machine.memory_bytes);
    keys.add_if_set("gpu_memory_bytes", machine.gpu_memory_bytes);
    keys.add_if_set("gpu_arch", machine.gpu_arch);
    keys.add_if_set("driver_version", machine.driver_version);
    keys.add_if_set("compiler", machine.compiler);
    keys.add_if_set("compiler_version", machine.compiler_version);
}

static void declare(Keys& keys, CompileResult& build) {
    keys.require("nvcc_found", build.nvcc_found);
    keys.add("nvcc_version", build.nvcc_version);
    keys.require("success", build.success);
    keys.add("command", build.command);
    keys.add("stdout", build.out);
    keys.add("stderr", build.err);
    keys.require("exit_code", build.exit_code);
}

static void declare(Keys& keys, RunResult& run) {
    keys.require("success", run.success);
    keys.require("passed", run.passed);
    keys.add("command", run.command);
    keys.add("stdout", run.out);
    keys.add("stderr", run.err);
    keys.require("exit_code", run.exit_code);
    keys.add("duration", run.duration_seconds);
    keys.add("result", run.result);
}

static void declare(Keys& keys, ProfileResult& profile) {
    keys.add("profiler", profile.profiler);
    keys.add("trace", profile.trace);
    keys.add("download_url", profile.download_url);
}

static void declare(Keys& keys, KernelResources& kernel) {
    keys.add("name", kernel.name);
    keys.add("registers", kernel.registers);
    keys.add("shared_bytes", kernel.shared_bytes);
    keys.add("spills", kernel.spills);
    keys.add_if_set("stack_bytes", kernel.stack_bytes);
}

static void declare(Keys& keys, KernelSummary& kernel) {
    keys.add("name", kernel.name);
    keys.add("calls", kernel.calls);
    keys.add("total_ns", kernel.total_ns);
    keys.add_others(kernel.details);
}

static void declare(Keys& keys, ResourceUsage& usage) {
    keys.add("cpu_seconds", usage.cpu_seconds);
    keys.add("peak_memory_bytes", usage.peak_memory_bytes);
}

static void declare(Keys& keys, TaskLabel& task) {
    keys.add_if_set("name", task.name);
    keys.add_if_set("category", task.category);
    keys.add_if_set("lang", task.lang);
    keys.add_if_set("mode", task.mode);
    keys.add_if_set("sha256", task.sha256);
}

static void declare(Keys& keys, SubmissionLabel& submission) {
    keys.add("name", submission.name);
    keys.add("sha256", submission.sha256);
}

void declare(Keys& keys, Commit& commit) {
    keys.require("sha", commit.sha);
    keys.add_if_set("branch", commit.branch);
    keys.add_if_set("repo", commit.repo);
    keys.add_if_set("dirty", commit.is_dirty);
}

static void declare(Keys& keys, WorkflowRun& run) {
    keys.add("id", run.id);
    keys.add("attempt", run.attempt);
    keys.add("html_url", run.html_url);
    keys.add("repo", run.repo);
    keys.add("head_branch", run.head_branch);
    keys.add("head_sha", run.head_sha);
    keys.add("name", run.name);
    keys.add_if_set("job_id", run.job_id);
}

static void declare(Keys& keys, TimedPhase& phase) {
    keys.add("name", phase.name);
    keys.add("seconds", phase.seconds);
    keys.add("warm", phase.is_warm);
}

static void declare(Keys& keys, Timing& timing) {
    keys.add("start", timing.start);
    keys.add("why_cold", timing.why_cold);
    keys.add("phases", timing.phases);
    keys.add_if_set("device_seconds", timing.device_seconds);
}

static void declare(Keys& keys, AuditedCase& one) {
    keys.add("spec", one.spec);
    keys.add("claimed_ns", one.claimed_ns);
    keys.add("audited_ns", one.audited_ns);
    keys.add("resolution_ns", one.resolution_ns);
    keys.add_if_set("reference_ns", one.reference_ns);
}

static void declare(Keys& keys, Audit& audit) {
    keys.require("status", audit.status);
    keys.add("reason", audit.reason);
    keys.add("cases", audit.cases);
    keys.add_if_set("max_gain", audit.max_gain);
}

static void declare(Keys& keys, EvalResult& run) {
    keys.require("start", run.start);
    keys.require("end", run.end);
    keys.add("compilation", run.compilation);
    keys.add("run", run.run);
    keys.add("profile", run.profile);
    keys.add("verdict", run.verdict);
    keys.add("reason", run.reason);
    keys.add("warnings", run.warnings);
    TypedCases cases{.run = &run};
    keys.add("cases", cases);
    if (!cases.work.empty()) {
        run.work = std::move(cases.work);
    }
    if (!cases.speedups.empty()) {
        run.speedups = std::move(cases.speedups);
    }
    keys.add("resources", run.resources);
    keys.add("usage", run.usage);
    keys.add("gpu_state", run.gpu_state);
    keys.add("trace_id", run.trace_id, run.is_profile());
    keys.add("kernels", run.kernels, run.is_profile());
    keys.add("dropped_metadata", run.dropped_metadata, run.is_profile());
    keys.add("share_url", run.share_url, run.is_profile());
    keys.add("perfetto_url", run.perfetto_url, run.is_profile());
    keys.add_if_set("trace_url", run.trace_url);
    keys.add_others(run.unknown);
    if (keys.lacks("verdict")) {
        run.verdict = verdict_from_fields(run);
    }
}

// The stages are written as an object, each under its key.
template <>
struct Codec<std::vector<EvalResult>> {
    static json::value write(const std::vector<EvalResult>& runs) {
        json::object object;
        for (const EvalResult& run : runs) {
            object[run.key] = write_keys(run);
        }
        return object;
    }

    static std::vector<EvalResult> read(const Fields& fields, std::string_view key) {
        std::vector<EvalResult> runs;
        const Fields source = fields.object(key);
        for (const json::key_value_pair& run : source.members()) {
            runs.push_back(read_keys(source.object(run.key()), EvalResult{.key = run.key()}));
        }
        return runs;
    }
};

// The times of a case's rounds.
template <>
struct Codec<std::vector<double>> {
    static json::value write(const std::vector<double>& times) { return json_array(times); }

    static std::vector<double> read(const Fields& fields, std::string_view key) {
        const auto is_time = [](const json::value& one) { return one.is_number() && one.to_number<double>() > 0; };
        const json::array* list = fields.raw(key)->if_array();
        if (list == nullptr || list->empty() || list->size() > k_max_rounds || !std::ranges::all_of(*list, is_time)) {
            throw fields.error(key, fmt::format("must be a list of 1 to {} numbers above 0", k_max_rounds));
        }
        std::vector<double> times;
        for (const json::value& one : *list) {
            times.push_back(one.to_number<double>());
        }
        return times;
    }
};

static void declare(Keys& keys, TimedCase& one) {
    keys.add("spec", one.spec);
    keys.require("times_ns", one.times_ns);
}

static void declare(Keys& keys, PairedChange& change) {
    keys.add("percent", change.percent);
    keys.add("low_percent", change.low_percent);
    keys.add("high_percent", change.high_percent);
}

static void declare(Keys& keys, VariantResult& variant) {
    keys.require("name", variant.name);
    keys.require("verdict", variant.verdict);
    keys.add("reason", variant.reason);
    keys.add("submission", variant.submission);
    keys.add("defines", variant.defines);
    keys.add("time_ns", variant.time_ns);
    keys.add("change", variant.change);
    keys.add("within_noise", variant.is_within_noise);
    keys.add("speedup", variant.speedup, variant.speedup.has_value());
    keys.add("cases", variant.cases);
    keys.add("runs", variant.runs);
}

void declare(Keys& keys, CandidateResult& candidate) {
    keys.require("index", candidate.index);
    keys.add_if_set("task", candidate.task);
    keys.add_if_set("submission", candidate.submission);
    keys.add_if_set("label", candidate.label);
    keys.require("verdict", candidate.verdict);
    keys.add("reason", candidate.reason);
    keys.add("time_ns", candidate.time_ns);
    keys.add("speedup", candidate.speedup);
    keys.add_if_set("score", candidate.score_seconds);
    keys.add_if_set("audit", candidate.audit);
}

static void declare(Keys& keys, Result& result) {
    int version = k_result_schema_version;
    keys.add("schema_version", version);
    keys.add("verdict", result.verdict);
    // This only reserves the key's place: to_json() derives the summary, and one that is read is dropped.
    json::value summary;
    keys.add("summary", summary);
    keys.add("score", result.score_seconds);
    keys.add("audit", result.audit, result.audit.has_value());
    keys.add("exploration", result.exploration, result.exploration.has_value());
    keys.add("task_check", result.task_check, result.task_check.has_value());
    keys.add("speedup", result.speedup, result.speedup.has_value());
    keys.add_if_set("baseline", result.baseline);
    keys.add("success", result.success);
    keys.add("error", result.error);
    keys.add("warnings", result.warnings);
    keys.add("task", result.task);
    keys.add_if_set("submission", result.submission);
    keys.add_if_set("defines", result.defines);
    keys.add_if_set("label", result.label);
    keys.add_if_set("commit", result.commit);
    keys.add("system", result.system);
    keys.add("machine", result.machine);
    keys.add("isolation", result.isolation);
    keys.add("timing", result.timing, !result.timing.phases.empty());
    // What --json prints for a job that could not be carried out has no runs.
    result.success ? keys.require("runs", result.runs) : keys.add("runs", result.runs);
    keys.add_if_set("sanitizer", result.sanitizer);
    keys.add("variants", result.variants, !result.variants.empty());
    keys.add("gate", result.gate, result.gate.has_value());
    keys.add("candidates", result.candidates, result.candidates.has_value());
    keys.add("workflow_run", result.workflow_run);
    keys.add("artifacts", result.artifacts);
    keys.add_if_set("hint", result.hint);
    keys.add_if_set("private_failure", result.private_failure);
    keys.add_if_set("sealed", result.sealed);
    keys.add_others(result.unknown);
    if (keys.lacks("verdict") && result.success) {
        result.verdict = overall_verdict(result.runs);
    }
}

std::vector<CaseResult> EvalResult::cases() const {
    // A newer runner's stage most likely has times.
    std::vector<CaseResult> found =
        run ? case_results(run->result, kind().value_or(StageKind::benchmark)) : std::vector<CaseResult>();
    for (CaseResult& one : found) {
        if (const auto given = work.find(one.index); given != work.end()) {
            one.work = given->second;
        }
        if (const auto given = speedups.find(one.index); given != speedups.end()) {
            one.speedup = given->second;
        }
    }
    return found;
}

Result result_from_json(const json::value& value, std::string_view what, ErrorKind kind) {
    const Fields fields(value, fmt::format("{}: result", what), kind);
    if (const auto version = fields.get_or<std::uint64_t>("schema_version", 0); version > k_result_schema_version) {
        throw Error(kind,
                    fmt::format("{} has schema_version {}, and this kernelpad reads up to {}", what, version,
                                k_result_schema_version),
                    "upgrade kernelpad");
    }
    return read_keys(fields, Result{.success = true});
}

json::object to_json(const Result& result) {
    json::object object = write_keys(result);
    object["summary"] = to_json(summarize(result));
    return object;
}

json::object to_json(const SystemInfo& system) {
    return write_keys(system);
}

json::object to_json(const Machine& machine) {
    return write_keys(machine);
}

json::object to_json(const KernelSummary& kernel) {
    return write_keys(kernel);
}

}  // namespace kernelpad
// NOLINTEND(misc-use-anonymous-namespace)
