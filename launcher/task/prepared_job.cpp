#include "launcher/task/prepared_job.hpp"

#include <algorithm>
#include <climits>

#include <fmt/core.h>

#include "common/base/limits.hpp"
#include "common/base/text_file.hpp"
#include "common/job/config_file.hpp"
#include "common/job/stages.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "launcher/task/checkout.hpp"
#include "launcher/task/directives.hpp"
#include "launcher/task/kernelbench.hpp"
#include "launcher/task/task.hpp"

namespace kernelpad {
namespace {

// A config before the request's options are applied, with what its files say about the GPU.
struct JobFiles {
    Config config;
    // Error messages name this task.yml or config file.
    std::string origin;
    std::string submission_path;
    std::optional<GpuDirective> directive;
    std::vector<std::string> task_gpus;
};

Baseline read_baseline(const std::string& argument) {
    if (argument == "reference") {
        return {.name = argument};
    }
    return {printable_line(fs::path(argument).filename().native(), NAME_MAX / 4),
            read_text_file(argument, k_max_config_bytes)};
}

std::vector<std::string> warnings_of_sizes_as_defines(const JobRequest& request, const Task& task) {
    const std::set<std::string> sizes = assigned_names(task.kernelbench_problem.value_or(""));
    std::vector<std::string> warnings;
    for (const std::string& define : request.defines) {
        if (sizes.contains(parse_define(define).name)) {
            warnings.push_back(
                fmt::format("-D {0} only sets an environment variable; --size {0} overrides the size", define));
        }
    }
    return warnings;
}

JobFiles read_task_files(const JobRequest& request, const OnWarnings& warn) {
    const Task task = load_task(*request.task, request.sizes);
    warn(task.warnings);
    warn(warnings_of_sizes_as_defines(request, task));
    const fs::path submission = request.submission        ? fs::path(*request.submission)
                                : request.submission_text ? task.file.parent_path() / task.config.submission
                                                          : default_submission(task);
    const std::string text =
        request.submission_text ? *request.submission_text : read_text_file(submission, k_max_config_bytes);
    const Directives directives = read_directives(text, submission.native());
    warn(directives.warnings);
    JobFiles files{with_submission(task, text), task.file.string(), submission.string(), directives.gpu, task.gpus};
    const bool asks_for_times =
        request.tests_first || request.baseline || (!request.benchmarks.empty() && !request.profile);
    files.config.mode = asks_for_times ? Mode::benchmark : Mode::test;
    if (submission.filename() != files.config.submission) {
        const std::string name = printable_line(submission.filename().native());
        // Only spelling out control characters can make a file's name too long for the config.
        files.config.submission_name = name.size() <= NAME_MAX ? name : printable_line(name, NAME_MAX / 4);
    }
    if (request.baseline) {
        std::optional<std::string>& source = files.config.baseline.emplace(read_baseline(*request.baseline)).source;
        if (source) {
            source = text_as_submission(task, *source);
        }
    }
    if (request.wants_commit || request.commit) {
        std::vector<fs::path> job_files = task.source_files;
        job_files.insert(job_files.end(), {task.file, submission});
        files.config.commit = find_commit(submission.parent_path(), request.commit, job_files);
    }
    return files;
}

JobFiles read_config_file(const std::string& path, std::optional<Mode> mode, const OnWarnings& warn) {
    const ConfigFile file(path);
    // The warnings come first, since a mistyped key may explain why a required one is missing.
    warn(file.warnings());
    return {file.read(mode), path};
}

// kernelbot sends these to Modal. They have no workflow, which a local run does not need.
bool is_modal_only(std::string_view name, const std::vector<Gpu>& gpus) {
    constexpr std::array names{"t4", "l4", "l4x4", "a100", "h100", "b200"};
    return std::ranges::count(names, to_lower(name)) > 0 && !known_gpu(gpus, name);
}

std::optional<Gpu> choose_gpu(const JobRequest& request, const JobFiles& files, const std::vector<Gpu>& gpus) {
    if (request.gpu) {
        return find_gpu(gpus, *request.gpu);
    }
    if (files.directive && !(request.local && is_modal_only(files.directive->name, gpus))) {
        try {
            return find_gpu(gpus, files.directive->name);
        } catch (const Error& error) {
            throw error.within(fmt::format("{}:{}", files.submission_path, files.directive->line));
        }
    }
    // A task may list GPUs that only other launchers serve.
    for (const std::string& name : files.task_gpus) {
        if (std::optional<Gpu> gpu = known_gpu(gpus, name)) {
            return gpu;
        }
    }
    return row_of(files.config.lang).runtime == Runtime::cpu ? std::optional(find_gpu(gpus, "CPU")) : std::nullopt;
}

void apply_profile_options(const JobRequest& request, Config& config) {
    ProfileOptions& options = config.profile;
    options.after_benchmarks = options.after_benchmarks || request.profile;
    options.includes_source = options.includes_source || request.profile_source;
    const bool shapes_profile =
        request.profiler || request.trace_id || request.trace_metadata || request.profile_source;
    if (shapes_profile && config.mode != Mode::profile && !options.after_benchmarks) {
        throw bad_input(
            "--profiler, --profile-source, --trace-id and --trace-metadata apply to profile runs, "
            "and this job has none",
            "add --profile, or use --mode profile");
    }

    if (request.profiler) {
        options.profiler = parse_enum<Profiler>(*request.profiler);
    }
    if (request.trace_id) {
        options.trace_id_template = *request.trace_id;
        options.trace_ids.clear();
    }
    if (request.trace_metadata) {
        options.metadata = parse_metadata_groups(*request.trace_metadata);
    }
}

void choose_benchmarks(const JobRequest& request, Config& config) {
    if (request.benchmarks.empty()) {
        return;
    }
    if (std::ranges::min(request.benchmarks) < 0) {
        throw bad_input("--benchmark takes an index from 0");
    }
    const bool is_profiled = config.mode == Mode::profile || config.profile.after_benchmarks;
    if (!is_profiled && config.mode != Mode::benchmark) {
        throw bad_input(is_ranked(config.mode)
                            ? "--benchmark cannot time a part of a ranked job, whose score is for the whole task"
                            : fmt::format("--benchmark picks what to time or profile, and mode {} does neither",
                                          name_of(config.mode)),
                        "use --mode benchmark or --mode profile");
    }
    (is_profiled ? config.profile.benchmarks : config.timed_benchmarks)
        .assign(request.benchmarks.begin(), request.benchmarks.end());
}

void apply_test_options(const JobRequest& request, Config& config) {
    if (request.tests_first && config.mode != Mode::benchmark && !is_ranked(config.mode)) {
        throw bad_input(fmt::format("--tests-first runs the tests before the benchmarks, and mode {} has none",
                                    name_of(config.mode)),
                        "leave --mode out, or use --mode benchmark");
    }
    config.tests_first = config.tests_first || request.tests_first;
    if (request.explore) {
        if (*request.explore < 0) {
            throw bad_input("--explore takes a number of inputs, from 0");
        }
        config.explore = *request.explore;
    }
}

void apply_build_options(const JobRequest& request, Config& config) {
    for (const std::string& text : request.defines) {
        set_define(config, parse_define(text));
    }
    if (request.emit) {
        config.emit.clear();
        std::ranges::transform(split(*request.emit, ','), std::back_inserter(config.emit), parse_enum<Emit>);
    }
    config.sanitize = config.sanitize || request.sanitize;
}

}  // namespace

Define parse_define(std::string_view text) {
    const std::size_t equals = text.find('=');
    Define define{.name = std::string(text.substr(0, equals))};
    if (equals != std::string_view::npos) {
        define.value = text.substr(equals + 1);
    }
    validate_define(define);
    return define;
}

void set_define(Config& config, const Define& define) {
    std::erase_if(config.defines, [&](const Define& other) { return other.name == define.name; });
    config.defines.push_back(define);
}

PreparedJob prepare_job(const JobRequest& request, const std::vector<Gpu>& gpus, const OnWarnings& warn) {
    if (request.task.has_value() == request.config_file.has_value()) {
        throw bad_input("give either a TASK or --config FILE");
    }
    if (request.config_file && !request.sizes.empty()) {
        throw bad_input("--size goes with a KernelBench problem, and not with --config");
    }
    const std::optional<Mode> mode = request.mode ? std::optional(parse_enum<Mode>(*request.mode)) : std::nullopt;
    JobFiles files = request.task ? read_task_files(request, warn) : read_config_file(*request.config_file, mode, warn);
    const std::optional<Gpu> gpu = choose_gpu(request, files, gpus);

    Config& config = files.config;
    config.mode = mode.value_or(config.mode);
    config.seed = request.seed ? request.seed : config.seed;
    config.arch = request.arch ? request.arch : config.arch;
    config.label = request.label.value_or(config.label);
    if (request.config_file && request.commit) {
        config.commit = find_commit({}, request.commit);
    }
    std::vector<Define> task_defines = config.defines;
    apply_build_options(request, config);
    apply_profile_options(request, config);
    choose_benchmarks(request, config);
    apply_test_options(request, config);
    if (request.config_file && request.baseline) {
        config.baseline = read_baseline(*request.baseline);
    }
    try {
        PreparedJob job = prepare_job(std::move(config), gpu, request.local);
        job.task_defines = std::move(task_defines);
        return job;
    } catch (const Error& error) {
        throw error.within(files.origin);
    }
}

PreparedJob prepare_job(Config config, const std::optional<Gpu>& gpu, bool local) {
    if (gpu) {
        config.runtime = gpu->runtime;
        if (!config.arch && gpu->runtime == required_runtime(config)) {
            config.arch = gpu->arch;
        }
    }
    validate(config);
    return {std::move(config), gpu, backend_for(gpu, local)};
}

void require_backend(const PreparedJob& job, const std::vector<Gpu>& gpus) {
    if (job.backend.empty()) {
        throw bad_input("neither the submission nor the task names a GPU that is known here",
                        fmt::format("use --gpu with one of {}, or --local", gpu_names(gpus)));
    }
}

std::string backend_for(const std::optional<Gpu>& gpu, bool local) {
    return local ? k_local_backend : gpu ? gpu->backend : "";
}

}  // namespace kernelpad
