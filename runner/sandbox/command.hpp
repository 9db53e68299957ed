#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/clock.hpp"
#include "runner/sandbox/excerpt.hpp"
#include "runner/sandbox/spec.hpp"

namespace kernelpad {

class DeviceGate;
class ResidentSandbox;

// This callback gets the bytes of the result pipe as they arrive. Returning false ends the command.
using ResultReader = std::function<bool(std::string_view)>;

struct ConfinedCommand {
    // The program is given by its path, which is absolute or relative to `folder`.
    std::vector<std::string> argv;
    // These are added to the variables that every command gets.
    Environment environment;
    // The command starts here, or in the box's working folder if this is empty.
    fs::path folder;
    // The command may read these, besides the system's files and the operator's paths.
    std::vector<fs::path> read_only;
    // These read-only folders of the job must also be reachable by Sandbox::short_name().
    std::vector<fs::path> short_named;
    // The command may read these installations, such as a Python environment.
    std::vector<fs::path> prefixes;
    // The command may write these, besides its box.
    std::vector<fs::path> writable;
    // In place of these folders of the machine, the command sees writable copies that Sandbox::copy_private_folders()
    // made.
    std::vector<fs::path> private_folders;
    // A command that may open the GPU runs under the lease. Any other is background work, unless its job holds one.
    bool uses_gpus = false;
    // If this is set, the command reaches the GPU only through this gate. That takes bubblewrap.
    const DeviceGate* gate = nullptr;
    // This is set for a fork server. It takes no lease itself, and its forks get the GPU one by one.
    ResidentSandbox* resident = nullptr;
    // Without namespaces, loopback can be had only together with the rest of the network.
    bool needs_loopback = false;
    std::chrono::seconds timeout{};
    std::size_t output_bytes = k_output_excerpt_bytes;
    ResultReader read_result;
    // If this is set, `read_result` gets a log of the paths that the command looked up. read_lookups() parses it.
    bool logs_lookups = false;
    // This descriptor becomes the command's stdin, in place of /dev/null.
    int input = -1;
    // The command is cancelled when this descriptor becomes readable or its other end is closed.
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
    // This has more of stderr than `err`. It serves to find the cause of a failure.
    std::string long_err;
    // What the command's processes printed when they were asked for their stacks. See stack_request.hpp.
    std::string stacks;
};

}  // namespace kernelpad
