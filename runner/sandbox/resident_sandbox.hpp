#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "runner/sandbox/background_work.hpp"
#include "runner/sandbox/command.hpp"
#include "runner/sandbox/job_folder.hpp"
#include "runner/system/device_lease.hpp"

namespace kernelpad {

// Under bubblewrap, a sandbox can have the GPU's device files in a folder whose permissions only the runner can change.
// Their usual paths are symlinks into it. It starts closed.
class DeviceGate {
public:
    DeviceGate();
    DeviceGate(const DeviceGate&) = delete;
    DeviceGate& operator=(const DeviceGate&) = delete;
    ~DeviceGate() { set_open(true); }

    [[nodiscard]] fs::path path() const { return m_folder.path() / "devices"; }
    [[nodiscard]] static std::string name_for(const fs::path& device);
    void set_open(bool is_open) const noexcept;

    // Call this if the GPU's driver works in a sandbox, but not through a gate.
    static void note_failure();
    [[nodiscard]] static bool has_failed();

private:
    // It lies outside the job's folder, since measuring that one's size opens any folder in it.
    JobFolder m_folder;
};

// Takes the lease for a command that is about to start, if it needs one that its job does not hold.
[[nodiscard]] std::unique_ptr<DeviceLease> lease_for(JobDevice& device, const ConfinedCommand& command);

// Controls a sandbox that outlasts leases, because it imports once and then forks a command at a time. It has the GPU
// and the holder's cores only while it runs a command of the holder.
class ResidentSandbox {
public:
    // The sandbox is ready for one command for as long as this lives.
    struct Service {
        std::unique_ptr<DeviceLease> lease;
        std::unique_ptr<BackgroundWork> background;
        std::shared_ptr<const DeviceGate> open_gate;
    };

    ResidentSandbox(JobDevice& device, Isolation isolation, bool uses_gpus);

    // Call this on the command that starts the sandbox.
    void attach(ConfinedCommand& command);
    // Sandbox::run() calls the next two.
    void note_start(pid_t root, Cpus cpus, std::unique_ptr<BackgroundWork> imports);
    void note_end_of_imports();

    // Returns whether the descriptor became readable in time, which marks the end of the imports.
    [[nodiscard]] bool wait_for_imports(int descriptor, std::chrono::seconds limit);
    // If this is false, the command must start in a sandbox of its own.
    [[nodiscard]] bool can_serve(const ConfinedCommand& command) const;
    // Whether the fork must give up the GPU by itself. Landlock cannot take away from outside what it has granted.
    [[nodiscard]] bool must_give_up_devices(const ConfinedCommand& command) const;
    [[nodiscard]] Service serve(const ConfinedCommand& command);

private:
    JobDevice& m_device;
    Isolation m_isolation;
    bool m_has_devices;
    std::optional<DeviceGate> m_gate;

    std::mutex m_mutex;
    pid_t m_root = -1;
    Cpus m_cpus;
    std::unique_ptr<BackgroundWork> m_imports;
};

}  // namespace kernelpad
