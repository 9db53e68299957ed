#include "runner/sandbox/diagnosis.hpp"

#include <fmt/format.h>

#include "common/text/text.hpp"
#include "runner/sandbox/landlock.hpp"
#include "runner/sandbox/processes.hpp"
#include "runner/sandbox/seccomp_notifier.hpp"
#include "runner/system/host.hpp"

namespace kernelpad {
namespace {

// Starts a command in the way that a compiler is started.
Diagnosis diagnose_seccomp(const Sandbox& sandbox) {
    std::string log;
    ConfinedCommand command = trial_command();
    command.logs_lookups = true;
    command.read_result = [&log](std::string_view bytes) {
        log += bytes;
        return true;
    };
    const ConfinedOutcome outcome = sandbox.run(Box(sandbox.job_folder() / "trial"), command);
    if (!exited_cleanly(outcome.ending)) {
        return {"seccomp", "problem", "a trial of a compiler's sandbox " + describe_ending(outcome.ending),
                "check that the container's seccomp profile allows seccomp() and process_vm_readv()"};
    }
    if (read_lookups(log)) {
        return {"seccomp", "ok", "notifications work"};
    }
    return {
        "seccomp", "warning",
        fmt::format("seccomp's notifications do not work here, so the build cache stores nothing{}",
                    sandbox.isolation() == Isolation::none ? ", and a job can reach this machine's Unix sockets" : ""),
        "use a container that runs directly on Linux, and not under gVisor"};
}

Diagnosis diagnose_landlock() {
    const int version = landlock_version();
    if (version >= k_landlock_with_renames) {
        return {"Landlock", "ok", fmt::format("version {}", version)};
    }
    return {"Landlock", "warning",
            "version 1 refuses to rename or link a file into another folder, so the sandbox copies it; a statically "
            "linked program still fails",
            "use Linux 5.19 or newer, such as Ubuntu 22.04's HWE kernel, or bubblewrap"};
}

Diagnosis diagnose_shared_memory(const Sandbox& sandbox) {
    if (sandbox.isolation() == Isolation::bubblewrap) {
        return {"shared memory", "ok", "each sandbox has a /dev/shm of its own"};
    }
    const std::string room = fmt::format("/dev/shm has {} free", format_bytes(free_bytes("/dev/shm")));
    const std::string cure =
        "mount an emptyDir with `medium: Memory` at a pod's /dev/shm, or give Docker `--shm-size=16g`";
    if (free_bytes("/dev/shm") < k_least_shm_bytes) {
        const bool has_other_place = sandbox.keeps_shared_memory_on_disk({});
        return {"shared memory", "warning",
                room + (has_other_place ? ", so jobs keep their shared memory in TMPDIR, which is slower"
                                        : ", and TMPDIR has no more"),
                cure};
    }
    if (sandbox.keeps_shared_memory_on_disk({})) {
        return {"shared memory", "note", room + ", so single-GPU jobs keep their shared memory in TMPDIR", cure};
    }
    return {"shared memory", "ok", room};
}

Diagnosis diagnose_control_groups(const Sandbox& sandbox) {
    if (const std::optional<Error>& problem = sandbox.control_group_problem()) {
        return {"control groups", "warning", problem->what(), problem->hint()};
    }
    if (sandbox.kernel_enforces_limits()) {
        return {"control groups", "ok", "the kernel enforces the limits on memory and processes"};
    }
    if (!can_measure_memory()) {
        return {"control groups", "warning",
                "there are none, and /proc does not show a process's own memory, so the memory limit is not enforced",
                "give the container a memory limit, and run one job in it at a time"};
    }
    return {"control groups", "note", "the limits on memory and processes are sampled, so a burst can pass them",
            "give the container a memory limit, or name a delegated group in KERNELPAD_CGROUP; see docs/runner.md"};
}

Diagnosis diagnose_memory_limit(const RunnerSettings& settings) {
    const std::string detail =
        fmt::format("{} for a job, of the {} that the runner may use", format_bytes(settings.limits.memory_bytes),
                    format_bytes(usable_memory_bytes()));
    if (settings.limits.memory_bytes >= usable_memory_bytes()) {
        return {"memory limit", "warning", detail + ", so the kernel may kill a job that is within its limit",
                "lower KERNELPAD_MEMORY_LIMIT or leave it unset, or give the container more memory"};
    }
    if (get_env("KUBERNETES_SERVICE_HOST") && usable_memory_bytes() == physical_memory_bytes()) {
        return {"memory limit", "warning", detail + ", which is all of the node's",
                "set resources.limits.memory for this pod's container"};
    }
    return {"memory limit", "ok", detail};
}

}  // namespace

std::vector<Diagnosis> diagnose_sandbox(const Sandbox& sandbox, const RunnerSettings& settings) {
    std::vector<Diagnosis> diagnoses{diagnose_seccomp(sandbox), diagnose_shared_memory(sandbox),
                                     diagnose_control_groups(sandbox), diagnose_memory_limit(settings)};
    if (sandbox.isolation() == Isolation::landlock) {
        diagnoses.insert(diagnoses.begin(), diagnose_landlock());
    }
    return diagnoses;
}

}  // namespace kernelpad
