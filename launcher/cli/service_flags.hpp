#pragma once

#include <optional>
#include <string>

#include "launcher/cli/command_loop.hpp"
#include "launcher/cli/flags.hpp"
#include "launcher/remote/service_client.hpp"

namespace kernelpad {

// Adds --server. `what` is its help text, and says what the verb then does.
void add_server_flag(Flags& flags, std::optional<std::string>& target, const std::string& what);

// Loads the settings for a command that has --server. Throws bad input for flags that only GitHub needs.
[[nodiscard]] Settings settings_beside_service(const SettingFlags& flags);

// A client of the service that --server names, and the loop that runs its requests.
struct ServiceConnection {
    // Throws bad input. It makes no request yet.
    ServiceConnection(const std::string& url, const SettingFlags& flags, Console& console);

    Settings settings;
    CommandLoop loop;
    ServiceClient client;
};

}  // namespace kernelpad
