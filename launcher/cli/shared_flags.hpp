#pragma once

#include "launcher/cli/flags.hpp"
#include "launcher/settings/settings.hpp"
#include "launcher/task/prepared_job.hpp"

// The arguments that several verbs share.
namespace kernelpad {

// Adds all arguments that shape a config.
void add_job_flags(Flags& flags, JobRequest& target);
// These add a part of them: -D, and the flags that say where the job runs and what it is called.
void add_define_flag(Flags& flags, JobRequest& target);
void add_target_flags(Flags& flags, JobRequest& target);
// These add --baseline, and --benchmark.
void add_baseline_flag(Flags& flags, JobRequest& target);
void add_benchmark_flag(Flags& flags, JobRequest& target);

struct RoundFlags {
    std::optional<std::int64_t> rounds;
    std::optional<std::int64_t> time_limit;
};

void add_round_flags(Flags& flags, RoundFlags& target, const std::string& help_of_rounds);
[[nodiscard]] Rounds rounds_from(const RoundFlags& flags, std::uint64_t default_rounds);

// Adds --settings.
void add_settings_file_flag(Flags& flags, SettingFlags& target);
// Adds --settings, --repo, --ref, --api-url and --ca-file.
void add_github_flags(Flags& flags, SettingFlags& target);

}  // namespace kernelpad
