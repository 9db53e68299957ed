#pragma once

#include <functional>
#include <string>

#include "launcher/launch/backend.hpp"

namespace kernelpad {

// A run that a user named by its id or URL, and the way to reach it.
struct RunAddress {
    std::string backend;
    RunId id = 0;
    // Gives `setup` what the backend needs to find this run, from the URL and from the user's settings. Throws bad
    // input.
    std::function<void(SettingFlags flags, BackendSetup& setup)> configure;
};

}  // namespace kernelpad
