#pragma once

#include "launcher/cli/flags.hpp"
#include "launcher/settings/settings.hpp"
#include "launcher/task/draft.hpp"

// The arguments that several verbs share.
namespace kernelpad {

// Those that shape a config.
void add_job_flags(Flags& flags, JobRequest& target);
// draft_job(), with its warnings and those of the settings on the console.
[[nodiscard]] Draft prepare_job(const JobRequest& request, const Settings& settings, Console& console);

// --settings
void add_settings_file_flag(Flags& flags, SettingFlags& target);
// --settings, --repo, --ref, --api-url and --ca-file
void add_github_flags(Flags& flags, SettingFlags& target);

}  // namespace kernelpad
