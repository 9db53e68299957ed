#pragma once

#include <csignal>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/environment.hpp"
#include "common/job/result.hpp"
#include "runner/sandbox/ending.hpp"
#include "runner/system/cores.hpp"
#include "runner/system/sandbox_policy.hpp"

// The runner sends its supervisor a spec of the sandbox, and gets a report back. Both travel as JSON.
namespace kernelpad {

inline constexpr std::string_view k_supervise_argument = "--internal-supervise";
inline constexpr int k_spec_descriptor = 4;
// The supervisor writes its report to this socket, and stops the command when the runner closes it.
inline constexpr int k_control_descriptor = 5;

struct SandboxSpec {
    std::vector<std::string> argv;
    Environment environment;
    std::string folder;
    Isolation isolation = Isolation::none;
    // This is 0 unless the isolation is Landlock.
    int landlock_version = 0;
    SandboxLimits limits;
    // A control group counts breaches of the two limits in these files. A path is empty if that limit must be sampled.
    std::string memory_events;
    std::string process_events;
    std::vector<std::string> readable;
    // These count towards the disk limit.
    std::vector<std::string> writable;
    // The other variants of the job hold this much of that limit.
    std::uint64_t disk_bytes_of_others = 0;
    std::vector<std::string> devices;
    // A fork of a process that may open the GPU must give that up.
    bool gives_up_devices = false;
    // If this is empty, the command has the runner's CPUs.
    Cpus cpus;
    bool internet_sockets = false;
    bool become_nobody = false;
    // If this is set, the result pipe carries the log that read_lookups() parses.
    bool logs_lookups = false;
};

struct SupervisorReport {
    // This says why the command could not be started, or is empty.
    std::string error;
    // This is the exit code, or minus the signal's number.
    int status = -SIGKILL;
    // This names the limit as OverLimit does, or is empty.
    std::string broken_limit;
    // This is true if any descendant outlived the command.
    bool left_processes = false;
    ResourceUsage usage;
    double seconds = 0;

    [[nodiscard]] Ending ending() const;
};

[[nodiscard]] std::string encode_spec(const SandboxSpec& spec);
[[nodiscard]] SandboxSpec decode_spec(std::string_view text);

[[nodiscard]] std::string encode_report(const SupervisorReport& report);
[[nodiscard]] SupervisorReport decode_report(std::string_view text);

}  // namespace kernelpad
