#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/files.hpp"
#include "common/http/client.hpp"
#include "launcher/settings/gpu.hpp"

namespace kernelpad {

// What the command line may say. Credentials are not here: they come from the environment alone.
struct SettingFlags {
    std::optional<std::string> file;
    std::optional<std::string> repo;
    std::optional<std::string> ref;
    std::optional<std::string> api_url;
    std::optional<std::string> ca_file;
    std::optional<std::string> perfetto_ui;
};

// A flag beats the environment, which beats kernelpad.yml. See docs/settings.md.
struct Settings {
    // owner/name
    std::optional<std::string> repo;
    // The repository's default branch if absent.
    std::optional<std::string> ref;
    std::string api_url = "https://api.github.com";
    // Trusted beside the system's certificates.
    std::optional<fs::path> ca_file;
    std::string perfetto_ui = "https://ui.perfetto.dev";
    // Where the service tells of its jobs. The address is a secret.
    std::optional<std::string> discord_webhook;
    std::vector<Gpu> gpus = builtin_gpus();
    // About keys that the files repeat.
    std::vector<std::string> warnings;
};

// Throws bad input that names the file and line.
[[nodiscard]] Settings load_settings(const SettingFlags& flags);

// With the proxy of the environment.
[[nodiscard]] http::ClientOptions network_options(const Settings& settings);

}  // namespace kernelpad
