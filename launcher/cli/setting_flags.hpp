#pragma once

#include "launcher/cli/flags.hpp"
#include "launcher/settings.hpp"

namespace kernelpad {

// --settings
void add_settings_file_flag(Flags& flags, SettingFlags& target);

// --settings, --repo, --ref, --api-url and --ca-file
void add_github_flags(Flags& flags, SettingFlags& target);

}  // namespace kernelpad
