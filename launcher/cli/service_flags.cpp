#include "launcher/cli/service_flags.hpp"

namespace kernelpad {

Settings settings_beside_service(const SettingFlags& flags) {
    if (flags.repo || flags.ref || flags.api_url) {
        throw bad_input("--repo, --ref and --api-url do not go with --server", "the service has its own settings");
    }
    return load_settings(flags);
}

void add_server_flag(Flags& flags, std::optional<std::string>& target, const std::string& what) {
    flags.option("--server", "URL", target, what + "; needs KERNELPAD_API_TOKEN");
}

ServiceConnection::ServiceConnection(const std::string& url, const SettingFlags& flags, Console& console)
    : settings(settings_beside_service(flags)),
      loop(console),
      client(url, settings, [this](std::string_view text) { loop.on_progress({Phase::other, std::string(text)}); }) {}

}  // namespace kernelpad
