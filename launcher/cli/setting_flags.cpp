#include "launcher/cli/setting_flags.hpp"

namespace kernelpad {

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
