#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/clock.hpp"
#include "runner/sandbox/excerpt.hpp"
#include "runner/sandbox/orders.hpp"

namespace kernelpad {

// Gets the bytes of the result pipe as they arrive. Returning false ends the command.
using ResultReader = std::function<bool(std::string_view)>;

struct ConfinedCommand {
    // The program is a path, absolute or from the folder.
    std::vector<std::string> argv;
    // Merged into the allowed variables.
    Environment environment;
    // The box's working folder if empty.
    fs::path folder;
    // Beyond the system and the operator's paths.
    std::vector<fs::path> read_only;
    // Those of them that are in the job's folder and must also have their short names.
    std::vector<fs::path> short_named;
    // Installations, such as a Python environment.
    std::vector<fs::path> prefixes;
    // Beyond the box.
    std::vector<fs::path> writable;
    // Folders of the machine in whose place it gets the box's copies, from Sandbox::copy_private_folders().
    std::vector<fs::path> private_folders;
    bool uses_gpus = false;
    // Without namespaces, loopback can be had only together with the rest of the network.
    bool needs_loopback = false;
    std::chrono::seconds timeout{};
    std::size_t output_bytes = k_output_excerpt_bytes;
    ResultReader read_result;
    // `read_result` then gets what read_lookups() reads.
    bool logs_lookups = false;
    // Its stdin, in place of /dev/null.
    int input = -1;
    // When this can be read or is closed, the command is cancelled.
    int stop = -1;
};

struct ConfinedOutcome {
    Ending ending;
    std::string out;
    std::string err;
    bool left_processes = false;
    ResourceUsage usage;
    double seconds = 0;
    WallTime start;
    WallTime end;
};

}  // namespace kernelpad
