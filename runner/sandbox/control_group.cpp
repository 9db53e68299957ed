#include "runner/sandbox/control_group.hpp"

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <fstream>
#include <thread>

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "common/base/crypto.hpp"
#include "common/text/text.hpp"
#include "runner/system/host.hpp"
#include "runner/system/kernel_files.hpp"

namespace kernelpad {
namespace {

constexpr std::string_view k_group_prefix = "kernelpad-";
// The group also holds bwrap, the supervisor and the seccomp notifier's two threads.
constexpr std::uint64_t k_own_processes = 4;
constexpr std::chrono::seconds k_removal_timeout{5};
constexpr std::chrono::seconds k_entry_timeout{60};
// A process that forks while the group is being emptied leaves a child behind, so it may take several passes.
constexpr int k_most_emptying_passes = 10;

bool set_control(const fs::path& file, const std::string& value) {
    const Descriptor control(open(file.c_str(), O_WRONLY | O_CLOEXEC));
    return control && write(control.get(), value.data(), value.size()) > 0;
}

// Removes the groups that killed runners left behind. The kernel refuses to remove one that has a process.
void remove_abandoned_groups(const fs::path& parent) {
    std::error_code trouble;
    for (const fs::directory_entry& group : fs::directory_iterator(parent, trouble)) {
        if (group.path().filename().native().starts_with(k_group_prefix) &&
            group.last_write_time(trouble) < fs::file_time_type::clock::now() - std::chrono::minutes(1)) {
            fs::remove(group, trouble);
        }
    }
}

// Version 2 hands controllers down only from a group that holds no process. systemd starts a service in the very group
// that it delegates, and expects the service to move itself into a group below.
void move_members_to_leaf(const fs::path& group) {
    const fs::path leaf = group / "runner";
    std::error_code refused;
    fs::create_directory(leaf, refused);
    const std::string members = read_kernel_file(group / "cgroup.procs");
    for (const std::string_view member : split_lines(members)) {
        set_control(leaf / "cgroup.procs", std::string(member));
    }
}

void hand_controller_down(const fs::path& group, const std::string& controller) {
    if (!contains(read_kernel_file(group / "cgroup.controllers"), controller)) {
        throw failure(fmt::format("it does not have the {} controller", controller),
                      "delegate that controller to it, as systemd's Delegate=yes does");
    }
    for (int pass = 0; !set_control(group / "cgroup.subtree_control", "+" + controller); ++pass) {
        if (errno != EBUSY) {
            throw failure(os_failure("write its cgroup.subtree_control").what(),
                          "name a group that is delegated to the runner's user, on a mount that is not read-only");
        }
        if (pass == k_most_emptying_passes) {
            throw failure("it holds processes that the runner cannot move, so it cannot hand controllers down",
                          "start them in a group below it, as systemd's DelegateSubgroup= does");
        }
        move_members_to_leaf(group);
    }
}

void try_group_inside(const fs::path& parent, const SandboxLimits& limits) {
    SandboxSpec spec{.limits = limits};
    const ControlGroup group(parent, spec);
    if (spec.memory_events.empty() || spec.process_events.empty()) {
        throw failure("no group with limits can be made inside it",
                      "name a group that is delegated to the runner's user");
    }
    Command trial{.argv = {"/bin/sh", "-c", ":"}};
    group.wrap(trial);
    if (const std::optional<ToolOutput> output = run_tool(trial, k_entry_timeout); !output || output->exit_code != 0) {
        // To move a process, the kernel wants write access to a group that holds both its old group and its new one.
        throw failure("the runner may not move a process into it",
                      "start the runner inside that group, as a systemd service with Delegate=yes is");
    }
}

}  // namespace

std::optional<Error> prepare_delegated_group(const fs::path& parent, const SandboxLimits& limits) {
    try {
        hand_controller_down(parent, "memory");
        hand_controller_down(parent, "pids");
        try_group_inside(parent, limits);
        return std::nullopt;
    } catch (const Error& error) {
        return failure(fmt::format("the control group {} in KERNELPAD_CGROUP does not enforce the limits: {}",
                                   parent.native(), error.what()),
                       error.hint() + ", or leave KERNELPAD_CGROUP unset");
    }
}

ControlGroup::ControlGroup(const fs::path& parent, SandboxSpec& spec)
    : m_name(std::string(k_group_prefix) + random_uuid()) {
    const std::string bytes = std::to_string(spec.limits.memory_bytes);
    if (const fs::path memory = make_for("memory", parent); memory.empty()) {
        // Without a group, the watchdog samples the memory.
    } else if (set_control(memory / "memory.max", bytes)) {
        set_control(memory / "memory.swap.max", "0");
        spec.memory_events = memory / "memory.events";
    } else if (set_control(memory / "memory.limit_in_bytes", bytes)) {
        set_control(memory / "memory.memsw.limit_in_bytes", bytes);
        spec.memory_events = memory / "memory.oom_control";
    }
    const fs::path processes = make_for("pids", parent);
    if (!processes.empty() &&
        set_control(processes / "pids.max", std::to_string(spec.limits.processes + k_own_processes))) {
        spec.process_events = processes / "pids.events";
    }
}

ControlGroup::~ControlGroup() {
    for (const fs::path& folder : m_folders) {
        // If the kernel killed the supervisor, the other processes are still there.
        const auto deadline = std::chrono::steady_clock::now() + k_removal_timeout;
        while (rmdir(folder.c_str()) != 0 && errno == EBUSY && std::chrono::steady_clock::now() < deadline) {
            std::ifstream members(folder / "cgroup.procs");
            for (pid_t member = 0; members >> member && member > 0;) {
                kill(member, SIGKILL);
            }
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
        }
    }
}

fs::path ControlGroup::make_for(const std::string& controller, const fs::path& parent) {
    const fs::path above = parent.empty() ? own_control_group(controller) : parent;
    // Version 2 gives a new group only the controllers that its parent hands down.
    const fs::path handed_down = above / "cgroup.subtree_control";
    std::error_code refused;
    if (above.empty() || (fs::exists(handed_down, refused) && !contains(read_kernel_file(handed_down), controller))) {
        return {};
    }
    fs::path folder = above / m_name;
    if (std::ranges::count(m_folders, folder) == 0) {
        if (!fs::exists(above / "cgroup.procs", refused) || !fs::create_directory(folder, refused)) {
            return {};
        }
        m_folders.push_back(folder);
        remove_abandoned_groups(above);
    }
    return folder;
}

void ControlGroup::wrap(Command& command) const {
    for (const fs::path& folder : m_folders) {
        // Version 1 can move a single thread, which is some milliseconds quicker than moving a process.
        const fs::path members = folder / (fs::exists(folder / "tasks") ? "tasks" : "cgroup.procs");
        command.argv.insert(command.argv.begin(), {"/bin/sh", "-c", R"(echo 0 >"$0" && exec "$@")", members});
    }
}

}  // namespace kernelpad
