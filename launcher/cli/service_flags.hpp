#pragma once

#include <optional>
#include <string>

#include "launcher/cli/flags.hpp"
#include "launcher/cli/job_progress.hpp"
#include "launcher/remote/service_client.hpp"

namespace kernelpad {

// --server. `what` says what the verb then does.
void add_server_flag(Flags& flags, std::optional<std::string>& target, const std::string& what);

// The service of --server, with an event loop to reach it through and its waits on the console.
struct NamedService {
    // Throws bad input. It makes no request yet.
    NamedService(const std::string& url, const SettingFlags& flags, Console& console);

    Settings settings;
    EventLoop loop;
    JobProgress progress;
    ServiceClient client;
};

}  // namespace kernelpad
