#include "launcher/cli/job_flags.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "common/base/limits.hpp"
#include "common/base/text_file.hpp"
#include "common/job/config_file.hpp"
#include "common/text/text.hpp"
#include "launcher/cli/warnings.hpp"
#include "launcher/task/directives.hpp"
#include "launcher/task/task.hpp"

namespace kernelpad {
namespace {

// A config before the flags are applied, with what its files say about the GPU.
struct JobDraft {
    Config config;
    // The task.yml or config file, for messages.
    std::string origin;
    std::string submission_path;
    std::optional<GpuDirective> directive;
    std::vector<std::string> task_gpus;
};

JobDraft draft_from_task(const JobFlags& flags, Console& console) {
    const Task task = load_task(*flags.task);
    print_warnings(task.warnings, console);
    const fs::path submission = flags.submission ? fs::path(*flags.submission) : default_submission(task);
    const std::string text = read_text_file(submission, k_max_config_bytes);
    const Directives directives = read_directives(text, submission.native());
    print_warnings(directives.warnings, console);
    JobDraft draft{with_submission(task, text), task.file.string(), submission.string(), directives.gpu, task.gpus};
    draft.config.mode = Mode::test;
    return draft;
}

JobDraft draft_from_config(const std::string& path, std::optional<Mode> mode, Console& console) {
    const ConfigFile file(path);
    // First, since a mistyped key may be why one is missing.
    print_warnings(file.warnings(), console);
    return {file.read(mode), path};
}

bool is_known_gpu(std::string_view name, const std::vector<Gpu>& gpus) {
    return std::ranges::any_of(gpus, [&](const Gpu& gpu) { return gpu.is_named(name); });
}

// kernelbot sends these to Modal. They have no workflow, which a local run does not need.
bool is_modal_only(std::string_view name, const std::vector<Gpu>& gpus) {
    constexpr std::array names{"t4", "l4", "l4x4", "a100", "h100", "b200"};
    return std::ranges::count(names, to_lower(name)) > 0 && !is_known_gpu(name, gpus);
}

std::optional<Gpu> choose_gpu(const JobFlags& flags, const JobDraft& draft, const std::vector<Gpu>& gpus) {
    if (flags.gpu) {
        return find_gpu(gpus, *flags.gpu);
    }
    if (draft.directive && !(flags.local && is_modal_only(draft.directive->name, gpus))) {
        try {
            return find_gpu(gpus, draft.directive->name);
        } catch (const Error& error) {
            throw error.within(fmt::format("{}:{}", draft.submission_path, draft.directive->line));
        }
    }
    // A task may list GPUs that only other launchers serve.
    for (const std::string& name : draft.task_gpus) {
        if (is_known_gpu(name, gpus)) {
            return find_gpu(gpus, name);
        }
    }
    return row_of(draft.config.lang).runtime == Runtime::cpu ? std::optional(find_gpu(gpus, "CPU")) : std::nullopt;
}

void apply_profile_flags(const JobFlags& flags, Config& config) {
    ProfileOptions& options = config.profile;
    options.after_benchmarks = options.after_benchmarks || flags.profile;
    const bool shapes_profile = !flags.benchmarks.empty() || flags.profiler || flags.trace_id || flags.trace_metadata;
    if (shapes_profile && config.mode != Mode::profile && !options.after_benchmarks) {
        throw bad_input(
            "--benchmark, --profiler, --trace-id and --trace-metadata apply to profile runs, and this job has none",
            "add --profile, or use --mode profile");
    }

    if (!flags.benchmarks.empty()) {
        if (std::ranges::min(flags.benchmarks) < 0) {
            throw bad_input("--benchmark takes an index from 0");
        }
        options.benchmarks.assign(flags.benchmarks.begin(), flags.benchmarks.end());
    }
    if (flags.profiler) {
        options.profiler = parse_enum<Profiler>(*flags.profiler);
    }
    if (flags.trace_id) {
        options.trace_id_template = *flags.trace_id;
        options.trace_ids.clear();
    }
    if (flags.trace_metadata) {
        options.metadata = parse_metadata_groups(*flags.trace_metadata);
    }
}

}  // namespace

void add_job_flags(Flags& flags, JobFlags& target) {
    flags.argument("TASK", target.task, "A task.yml or its folder");
    flags.argument("SUBMISSION", target.submission, "The kernel; by default the submission.* beside task.yml");
    flags.option("--config", "FILE", target.config_file, "A config JSON, in place of TASK");
    flags.option("--mode", "MODE", target.mode, "One of " + enum_choices<Mode>() + "; by default test");
    flags.option("--gpu", "NAME", target.gpu,
                 "Where to run; by default the submission's #!POPCORN gpu, else the task's");
    flags.flag("--local,--dry-run", target.local, "Run on this machine, without GitHub");
    flags.option("--arch", "ARCH", target.arch, "What to compile for, such as 90a or gfx942");
    flags.option("--seed", "N", target.seed, "In place of the task's seed");
    flags.flag("--profile", target.profile, "Add profile runs after the benchmarks");
    flags.option("--benchmark", "INDEX", target.benchmarks, "Profile only this benchmark, from 0; repeatable");
    flags.option("--profiler", "NAME", target.profiler, "One of " + enum_choices<Profiler>());
    flags.option("--trace-id", "TEMPLATE", target.trace_id, "Each trace's id, with {uuid} and {index}");
    flags.option("--trace-metadata", "LIST", target.trace_metadata,
                 "all, none, or some of " + enum_choices<MetadataGroup>());
}

PreparedJob prepare_job(const JobFlags& flags, const Settings& settings, Console& console) {
    print_warnings(settings.warnings, console);
    if (flags.task.has_value() == flags.config_file.has_value()) {
        throw bad_input("give either a TASK or --config FILE");
    }
    const std::optional<Mode> mode = flags.mode ? std::optional(parse_enum<Mode>(*flags.mode)) : std::nullopt;
    JobDraft draft =
        flags.task ? draft_from_task(flags, console) : draft_from_config(*flags.config_file, mode, console);
    std::optional<Gpu> gpu = choose_gpu(flags, draft, settings.gpus);

    Config& config = draft.config;
    config.mode = mode.value_or(config.mode);
    config.seed = flags.seed ? flags.seed : config.seed;
    config.arch = flags.arch ? flags.arch : config.arch;
    apply_profile_flags(flags, config);
    try {
        gpu ? aim_at(*gpu, config) : validate(config);
    } catch (const Error& error) {
        throw error.within(draft.origin);
    }
    return {std::move(config), std::move(gpu)};
}

const Gpu& required_gpu(const PreparedJob& job, const Settings& settings) {
    if (!job.gpu) {
        throw bad_input("neither the submission nor the task names a GPU that is known here",
                        fmt::format("use --gpu with one of {}, or --local", gpu_names(settings.gpus)));
    }
    return *job.gpu;
}

}  // namespace kernelpad
