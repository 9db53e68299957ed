#include "runner/sandbox/control_group.hpp"

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <fstream>
#include <thread>

#include <fcntl.h>
#include <unistd.h>

#include "common/base/crypto.hpp"
#include "common/text/text.hpp"
#include "runner/system/kernel_files.hpp"

namespace kernelpad {
namespace {

constexpr std::string_view k_group_prefix = "kernelpad-";
// bwrap, the supervisor and the warden's two threads.
constexpr std::uint64_t k_own_processes = 4;
constexpr std::chrono::seconds k_removal_timeout{5};

bool set_control(const fs::path& file, const std::string& value) {
    const Descriptor control(open(file.c_str(), O_WRONLY | O_CLOEXEC));
    return control && write(control.get(), value.data(), value.size()) > 0;
}

// Version 1 has a tree for each controller, and version 2 one for all that are left.
fs::path own_group(const std::string& controller) {
    const std::string groups = read_kernel_file("/proc/self/cgroup");
    for (const std::string& tree : {controller, std::string()}) {
        for (const std::string_view line : split_lines(groups)) {
            if (const std::size_t start = line.find(":" + tree + ":/"); start != std::string_view::npos) {
                return fs::path("/sys/fs/cgroup") / tree / line.substr(start + tree.size() + 3);
            }
        }
    }
    return {};
}

// Those of killed runners. The kernel removes none that has a process.
void remove_abandoned_groups(const fs::path& parent) {
    std::error_code trouble;
    for (const fs::directory_entry& group : fs::directory_iterator(parent, trouble)) {
        if (group.path().filename().native().starts_with(k_group_prefix) &&
            group.last_write_time(trouble) < fs::file_time_type::clock::now() - std::chrono::minutes(1)) {
            fs::remove(group, trouble);
        }
    }
}

}  // namespace

ControlGroup::ControlGroup(const fs::path& parent, SandboxSpec& spec)
    : m_name(std::string(k_group_prefix) + random_uuid()) {
    const std::string bytes = std::to_string(spec.limits.memory_bytes);
    if (const fs::path memory = make_for("memory", parent); memory.empty()) {
        // The watchdog samples.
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
        // If the kernel took the supervisor, nobody has ended the others or waited for them.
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
    const fs::path above = parent.empty() ? own_group(controller) : parent;
    // Version 2 hands a controller down only from a group that has no processes, which the runner's own has.
    const fs::path handed_down = above / "cgroup.subtree_control";
    if (!parent.empty()) {
        set_control(handed_down, "+" + controller);
    }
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
        // Moving one thread, as only version 1 can, spares a wait of some milliseconds.
        const fs::path members = folder / (fs::exists(folder / "tasks") ? "tasks" : "cgroup.procs");
        command.argv.insert(command.argv.begin(), {"/bin/sh", "-c", R"(echo 0 >"$0" && exec "$@")", members});
    }
}

}  // namespace kernelpad
