#pragma once

#include <csignal>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/environment.hpp"
#include "common/job/result.hpp"
#include "runner/sandbox/ending.hpp"
#include "runner/system/sandbox_policy.hpp"

// What the runner and its supervisor say to each other.
namespace kernelpad {

inline constexpr std::string_view k_supervise_argument = "--internal-supervise";
inline constexpr int k_orders_descriptor = 4;
// A socket. The report goes out on it, and the end of input is the order to stop.
inline constexpr int k_control_descriptor = 5;

struct Orders {
    std::vector<std::string> argv;
    Environment environment;
    std::string folder;
    Isolation isolation = Isolation::none;
    // 0 at the other levels.
    int landlock_version = 0;
    SandboxLimits limits;
    // The files in which a control group counts breaches of these two limits, or "" where they must be sampled.
    std::string memory_events;
    std::string process_events;
    std::vector<std::string> readable;
    // These count towards the disk limit.
    std::vector<std::string> writable;
    std::vector<std::string> devices;
    bool internet_sockets = false;
    bool become_nobody = false;
    // The result pipe then carries what read_lookups() reads.
    bool logs_lookups = false;
};

struct SupervisorReport {
    // Why the command could not be started, or "".
    std::string error;
    // The exit code, or minus the signal's number.
    int status = -SIGKILL;
    // As in OverLimit, or "".
    std::string broken_limit;
    // Whether any descendant outlived the command.
    bool left_processes = false;
    ResourceUsage usage;
    double seconds = 0;

    [[nodiscard]] Ending ending() const;
};

[[nodiscard]] std::string encode_orders(const Orders& orders);
[[nodiscard]] Orders decode_orders(std::string_view text);

[[nodiscard]] std::string encode_report(const SupervisorReport& report);
[[nodiscard]] SupervisorReport decode_report(std::string_view text);

}  // namespace kernelpad
