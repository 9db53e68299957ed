#include "launcher/cli/shared_flags.hpp"

namespace kernelpad {

void add_job_flags(Flags& flags, JobRequest& target) {
    flags.argument("TASK", target.task, "A task.yml, its folder, or a KernelBench problem");
    flags.argument("SUBMISSION", target.submission,
                   "The kernel, or an entry like @7; by default the submission.* beside task.yml");
    flags.option("--config", "FILE", target.config_file, "A config JSON, in place of TASK");
    flags.option("--mode", "MODE", target.mode, "One of " + enum_choices<Mode>() + "; by default test");
    flags.flag("--tests-first", target.tests_first, "Run the tests and then, if they pass, the benchmarks");
    add_baseline_flag(flags, target);
    flags.option("--explore", "N", target.explore, "Also check the kernel on this many further inputs");
    add_target_flags(flags, target);
    add_define_flag(flags, target);
    flags.option("--emit", "LIST", target.emit, "Put ptx, sass or asm into the artifact build-output");
    flags.flag("--sanitize", target.sanitize, "Run the tests under compute-sanitizer, or ASan and UBSan");
    flags.flag("--profile", target.profile, "Add profile runs after the benchmarks");
    add_benchmark_flag(flags, target);
    flags.option("--profiler", "NAME", target.profiler, "One of " + enum_choices<Profiler>());
    flags.flag("--profile-source", target.profile_source, "Put the source into Nsight Compute's report");
    flags.option("--trace-id", "TEMPLATE", target.trace_id, "Each trace's id, with {uuid} and {index}");
    flags.option("--trace-metadata", "LIST", target.trace_metadata,
                 "all, none, or some of " + enum_choices<MetadataGroup>());
}

void add_baseline_flag(Flags& flags, JobRequest& target) {
    flags.option("--baseline", "reference|FILE", target.baseline,
                 "Also time the task's reference, or this kernel, and report the speed-up over it");
}

void add_benchmark_flag(Flags& flags, JobRequest& target) {
    flags.option("--benchmark", "INDEX", target.benchmarks, "Time or profile only this benchmark, from 0; repeatable");
}

void add_define_flag(Flags& flags, JobRequest& target) {
    flags.option("-D,--define", "NAME=VALUE", target.defines,
                 "A macro, or for Python, an environment variable; repeatable");
}

void add_target_flags(Flags& flags, JobRequest& target) {
    flags.option("--gpu", "NAME", target.gpu,
                 "Where to run; by default the submission's #!POPCORN gpu, else the task's");
    flags.flag("--local,--dry-run", target.local, "Run on this machine, without GitHub");
    flags.option("--arch", "ARCH", target.arch, "What to compile for, such as 90a or gfx942");
    flags.option("--seed", "N", target.seed, "In place of the task's seed");
    flags.option("--size", "NAME=VALUE", target.sizes, "Override a size of a KernelBench problem; repeatable");
    flags.option("--label", "TEXT", target.label, "Your own words for the job, kept in its result and the history");
    flags.option("--commit", "REV", target.commit, "The commit being measured; by default the submission's checkout's");
}

void add_round_flags(Flags& flags, RoundFlags& target, const std::string& help_of_rounds) {
    flags.option("--rounds", "N", target.rounds, help_of_rounds);
    flags.option("--time-limit", "SECONDS", target.time_limit, "Begin no round after this long; by default 900");
}

Rounds rounds_from(const RoundFlags& flags, std::uint64_t default_rounds) {
    return {.max = flags.rounds ? static_cast<std::uint64_t>(*flags.rounds) : default_rounds,
            .time_limit = flags.time_limit ? std::chrono::seconds(*flags.time_limit) : Rounds().time_limit};
}

void add_settings_file_flag(Flags& flags, SettingFlags& target) {
    flags.option("--settings", "FILE", target.file, "Read this file in place of ./kernelpad.yml");
}

void add_github_flags(Flags& flags, SettingFlags& target) {
    flags.option("--repo", "OWNER/NAME", target.repo, "The repository with the workflows (GITHUB_REPO)");
    flags.option("--ref", "BRANCH", target.ref, "The branch or tag whose workflows run (GITHUB_WORKFLOW_BRANCH)");
    flags.option("--api-url", "URL", target.api_url, "The API root (GITHUB_API_URL)");
    flags.option("--ca-file", "FILE", target.ca_file, "More certificates to trust (KERNELPAD_CA_FILE)");
    add_settings_file_flag(flags, target);
}

}  // namespace kernelpad
