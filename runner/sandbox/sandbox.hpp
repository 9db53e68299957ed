#pragma once

#include <atomic>
#include <chrono>
#include <string>
#include <vector>

#include "runner/sandbox/box.hpp"
#include "runner/sandbox/exchange.hpp"
#include "runner/sandbox/job_folder.hpp"
#include "runner/sandbox/layout.hpp"
#include "runner/sandbox/view.hpp"
#include "runner/system/runner_settings.hpp"

// The processes of one confined command:
//
//     runner ─► bwrap ─► supervisor ─► command ─► its descendants
//
// The supervisor is this program again (supervisor.cpp). Under bubblewrap it is process 1 of new namespaces;
// at the lower levels the runner starts it directly and it is a subreaper. Its child gives up all privileges
// and becomes the command (confine.cpp), or first a warden between the two (warden.hpp).
//
// The command holds four descriptors: stdin, stdout, stderr and the result pipe. The runner reads the three
// pipes as they fill (exchange.cpp). The supervisor alone holds the control socket. When the command ends, breaks
// a limit, or the runner closes that socket (to stop it, or by dying), the supervisor kills every descendant,
// reaps them, and reports the true wait status and resource use, both of which bwrap loses.
namespace kernelpad {

class Sandbox {
public:
    // Finds the strongest level that works here. Throws if that is less than the operator demands.
    // `settings` must outlive it.
    Sandbox(const RunnerSettings& settings, fs::path job_folder);

    [[nodiscard]] Isolation isolation() const { return m_isolation; }
    // Why it is not bubblewrap, or "".
    [[nodiscard]] const std::string& isolation_note() const { return m_note; }
    // What was weaker than it should be in the commands so far.
    [[nodiscard]] std::vector<std::string> warnings() const;

    [[nodiscard]] const fs::path& job_folder() const { return m_job_folder; }
    // What every command gets.
    [[nodiscard]] const Environment& environment() const { return m_environment; }
    // The name by which a command knows a box's folder. It is short, since a Unix socket's path has 108 bytes at most.
    [[nodiscard]] fs::path short_name(const fs::path& path) const;
    // The PATH that the command starts from.
    [[nodiscard]] static std::string path_within(const View& view);
    // Fills `copies` as Box::copies() must be for the command. Large files stay the machine's, read-only.
    void copy_private_folders(const ConfinedCommand& command, const fs::path& copies) const;
    // What the command could read.
    [[nodiscard]] View view_for(const ConfinedCommand& command) const;

    // The entries of its /tmp on which something else is mounted.
    [[nodiscard]] std::set<fs::path> mount_points(const ConfinedCommand& command) const;

    // Hands the box to the command's user, and says what the command gets. run() does this itself.
    [[nodiscard]] Orders prepare(const Box& box, const ConfinedCommand& command) const;
    // Whether the writable folders hold more than they may.
    [[nodiscard]] static std::optional<OverLimit> check_disk(Orders orders);

    // Returns once every process in the sandbox is gone, however the command ended. Throws only if the command
    // could not be started. Several threads may call it at once.
    [[nodiscard]] ConfinedOutcome run(const Box& box, const ConfinedCommand& command) const;

private:
    void choose_isolation(std::optional<Isolation> demanded);
    void use_isolation(Isolation isolation);
    [[nodiscard]] std::string problem_with(Isolation isolation);
    [[nodiscard]] Environment environment_for(const Box& box, const ConfinedCommand& command, const View& view) const;
    [[nodiscard]] Layout layout_for(const Box& box, const ConfinedCommand& command) const;
    [[nodiscard]] bool hand_to_nobody(const View& view, const std::vector<std::string>& writable) const;

    fs::path m_job_folder;
    const RunnerSettings& m_settings;
    Environment m_environment;
    View m_view;
    bool m_can_become_nobody;
    Isolation m_isolation = Isolation::none;
    std::string m_note;
    // Without namespaces, a folder in /dev/shm for the shared memory and for the short names.
    std::optional<JobFolder> m_annex;
    mutable std::atomic<bool> m_ran_as_root = false;
    mutable std::atomic<bool> m_opened_network = false;
};

}  // namespace kernelpad
