#pragma once

#include <atomic>
#include <chrono>
#include <string>
#include <vector>

#include "common/base/error.hpp"
#include "common/base/limits.hpp"
#include "runner/sandbox/box.hpp"
#include "runner/sandbox/disk_share.hpp"
#include "runner/sandbox/job_folder.hpp"
#include "runner/sandbox/layout.hpp"
#include "runner/sandbox/supervisor_pipes.hpp"
#include "runner/sandbox/view.hpp"
#include "runner/system/job_device.hpp"
#include "runner/system/runner_settings.hpp"

// The processes of one confined command:
//
//     runner ─► bwrap ─► supervisor ─► command ─► its descendants
//
// The supervisor is this program again (supervisor.cpp). Under bubblewrap it is process 1 of new namespaces. At the
// lower levels the runner starts it directly, and it is a subreaper. Its child gives up all privileges and becomes the
// command (confine.cpp). Where system calls must be checked first, the child becomes the seccomp notifier, which starts
// the command (seccomp_notifier.hpp).
//
// The command holds four descriptors: stdin, stdout, stderr and the result pipe. The runner reads the three
// pipes as they fill (supervisor_pipes.cpp). The supervisor alone holds the control socket. When the command ends,
// breaks a limit, or the runner closes that socket (to stop it, or by dying), the supervisor kills every descendant,
// reaps them, and reports the true wait status and resource use, both of which bwrap loses.
namespace kernelpad {

// A /dev/shm with less room than this is too small for ordinary jobs. Docker and Kubernetes give it 64 MiB.
inline constexpr std::uint64_t k_least_shm_bytes = k_gib;

// Returns a command that does nothing, to find out whether commands can be started.
[[nodiscard]] ConfinedCommand trial_command();

class Sandbox {
public:
    // Finds the strongest level that works here. Throws if that is less than the operator demands.
    // `settings` must outlive it.
    Sandbox(const RunnerSettings& settings, fs::path job_folder);

    [[nodiscard]] Isolation isolation() const { return m_isolation; }
    // Says why the level is not bubblewrap, or is empty.
    [[nodiscard]] const std::string& isolation_note() const { return m_isolation_note; }
    // Says what this machine would need for bubblewrap, if the level is a lower one.
    [[nodiscard]] std::string isolation_cure() const;
    // Says why the group in KERNELPAD_CGROUP is not in use, if it is not.
    [[nodiscard]] const std::optional<Error>& control_group_problem() const { return m_control_group_problem; }
    [[nodiscard]] bool kernel_enforces_limits() const;
    // Without bubblewrap, a command's /dev/shm is a folder in the machine's, or in the job's if that one is too small.
    [[nodiscard]] bool keeps_shared_memory_on_disk(const ConfinedCommand& command) const;
    // Lists the protections that were weaker than they should be in the commands so far.
    [[nodiscard]] std::vector<std::string> warnings() const;

    // A DeviceLease on this decides whether the commands here run as the holder's or in the background.
    [[nodiscard]] JobDevice& device() const { return m_device; }
    [[nodiscard]] const fs::path& job_folder() const { return m_job_folder; }
    // These are the environment variables that every command gets.
    [[nodiscard]] const Environment& environment() const { return m_environment; }
    // Returns the path by which a command knows a folder of the job. It is short, since a Unix socket's path has 108
    // bytes at most.
    [[nodiscard]] fs::path short_name(const fs::path& path) const;
    // Returns the runner's PATH without the folders that the view hides.
    [[nodiscard]] static std::string path_within(const View& view);
    // Copies the command's private folders into `copies`, laid out like Box::copies(). A large file becomes a read-only
    // link to the machine's own.
    void copy_private_folders(const ConfinedCommand& command, const fs::path& copies) const;
    // Returns the files that the command may read.
    [[nodiscard]] View view_for(const ConfinedCommand& command) const;

    // Returns the entries of the command's /tmp on which something else is mounted.
    [[nodiscard]] std::set<fs::path> mount_points(const ConfinedCommand& command) const;

    // Gives the box to the user that the command will run as, and returns the supervisor's spec. run() calls this
    // itself.
    [[nodiscard]] SandboxSpec prepare(const Box& box, const ConfinedCommand& command) const;
    // Returns the limit that the spec's writable folders exceed, if any.
    [[nodiscard]] static std::optional<OverLimit> check_disk(SandboxSpec spec);

    // Returns once every process in the sandbox is gone, however the command ended. Throws only if the command
    // could not be started. Several threads may call it at once.
    [[nodiscard]] ConfinedOutcome run(const Box& box, const ConfinedCommand& command) const;

private:
    void choose_isolation(std::optional<Isolation> demanded);
    void use_isolation(Isolation isolation);
    [[nodiscard]] std::string cure_for_demand(Isolation demanded);
    [[nodiscard]] std::string problem_with(Isolation isolation);
    [[nodiscard]] Environment environment_for(const Box& box, const ConfinedCommand& command, const View& view) const;
    [[nodiscard]] Layout layout_for(const Box& box, const ConfinedCommand& command) const;

    fs::path m_job_folder;
    const RunnerSettings& m_settings;
    mutable JobDevice m_device;
    Environment m_environment;
    View m_view;
    bool m_can_become_nobody;
    Isolation m_isolation = Isolation::none;
    std::string m_isolation_note;
    fs::path m_parent_group;
    std::optional<Error> m_control_group_problem;
    // Without namespaces, this folder in /dev/shm holds the short names and usually the commands' shared memory.
    std::optional<JobFolder> m_shm_folder;
    std::optional<DiskShare> m_disk_share;
    mutable std::atomic<bool> m_ran_as_root = false;
    mutable std::atomic<bool> m_opened_network = false;
};

}  // namespace kernelpad
