#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/files.hpp"
#include "common/http/client.hpp"
#include "launcher/settings/gpu.hpp"

namespace kernelpad {

// The settings that flags can give. Credentials come only from the environment.
struct SettingFlags {
    std::optional<std::string> file;
    std::optional<std::string> repo;
    std::optional<std::string> ref;
    std::optional<std::string> api_url;
    std::optional<std::string> ca_file;
    std::optional<std::string> perfetto_ui;
};

// A flag overrides the environment, which overrides kernelpad.yml. See docs/settings.md.
struct Settings {
    // This has the form owner/name.
    std::optional<std::string> repo;
    // If this is absent, the repository's default branch is used.
    std::optional<std::string> ref;
    std::string api_url = "https://api.github.com";
    // These certificates are trusted in addition to the system's.
    std::optional<fs::path> ca_file;
    std::string perfetto_ui = "https://ui.perfetto.dev";
    // The service announces its jobs here. The address is a secret.
    std::optional<std::string> discord_webhook;
    std::vector<Gpu> gpus = builtin_gpus();
    // There is a warning for each duplicate key in the files.
    std::vector<std::string> warnings;
};

// Throws bad input that names the file and line.
[[nodiscard]] Settings load_settings(const SettingFlags& flags);

// Returns the HTTP options for the settings' certificates and the environment's proxy.
[[nodiscard]] http::ClientOptions network_options(const Settings& settings);

}  // namespace kernelpad
