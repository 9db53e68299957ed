#include "launcher/cli/shared_flags.hpp"

namespace kernelpad {

void add_job_flags(Flags& flags, JobRequest& target) {
    flags.argument("TASK", target.task, "A task.yml or its folder");
    flags.argument("SUBMISSION", target.submission, "The kernel; by default the submission.* beside task.yml");
    flags.option("--config", "FILE", target.config_file, "A config JSON, in place of TASK");
    flags.option("--mode", "MODE", target.mode, "One of " + enum_choices<Mode>() + "; by default test");
    flags.option("--gpu", "NAME", target.gpu,
                 "Where to run; by default the submission's #!POPCORN gpu, else the task's");
    flags.flag("--local,--dry-run", target.local, "Run on this machine, without GitHub");
    flags.option("--arch", "ARCH", target.arch, "What to compile for, such as 90a or gfx942");
    flags.option("--seed", "N", target.seed, "In place of the task's seed");
    flags.option("--label", "TEXT", target.label, "Your own words for the job, kept in its result and the history");
    flags.option("--commit", "REV", target.commit, "The commit being measured; by default the submission's checkout's");
    flags.flag("--profile", target.profile, "Add profile runs after the benchmarks");
    flags.option("--benchmark", "INDEX", target.benchmarks, "Profile only this benchmark, from 0; repeatable");
    flags.option("--profiler", "NAME", target.profiler, "One of " + enum_choices<Profiler>());
    flags.flag("--profile-source", target.profile_source, "Put the source into Nsight Compute's report");
    flags.option("--trace-id", "TEMPLATE", target.trace_id, "Each trace's id, with {uuid} and {index}");
    flags.option("--trace-metadata", "LIST", target.trace_metadata,
                 "all, none, or some of " + enum_choices<MetadataGroup>());
}

Draft prepare_job(const JobRequest& request, const Settings& settings, Console& console) {
    console.warn(settings.warnings);
    return draft_job(request, settings.gpus, std::bind_front(&Console::warn, &console));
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
