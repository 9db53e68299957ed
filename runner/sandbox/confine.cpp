#include "runner/sandbox/confine.hpp"

#include <algorithm>
#include <csignal>
#include <fstream>

#include <grp.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/files.hpp"
#include "common/base/process.hpp"
#include "runner/sandbox/landlock.hpp"
#include "runner/sandbox/processes.hpp"
#include "runner/sandbox/seccomp.hpp"
#include "runner/sandbox/seccomp_notifier.hpp"

namespace kernelpad {
namespace {

// The kernel's limit stands a little above the watchdog's, so that the watchdog gets to name the cause.
constexpr std::uint64_t k_process_headroom = 32;

void require_call(long status, std::string_view action) {
    if (status != 0) {
        throw os_failure(action);
    }
}

void lower_limit(decltype(RLIMIT_CORE) resource, std::uint64_t value) {
    rlimit limit{};
    require_call(getrlimit(resource, &limit), "read a resource limit");
    limit.rlim_cur = limit.rlim_max = std::min<rlim_t>(limit.rlim_max, value);
    require_call(setrlimit(resource, &limit), "set a resource limit");
}

void limit_resources(const SandboxSpec& spec) {
    const uid_t user = spec.become_nobody ? k_nobody : getuid();
    lower_limit(RLIMIT_NPROC, threads_of_user(user) + spec.limits.processes + k_process_headroom);
    lower_limit(RLIMIT_FSIZE, spec.limits.disk_bytes);
    lower_limit(RLIMIT_CORE, 0);
}

// If the machine runs out of memory between two samples, the kernel takes the submission first.
void volunteer_for_oom_killer() {
    // Only a dumpable process may write its own files in /proc.
    prctl(PR_SET_DUMPABLE, 1);
    std::ofstream("/proc/self/oom_score_adj") << 1000;
}

// /dev/kfd and /dev/dri are open only to a group such as `render`.
std::vector<gid_t> device_groups(const SandboxSpec& spec) {
    std::vector<gid_t> groups;
    for (const std::string& device : spec.devices) {
        struct stat status{};
        if (stat(device.c_str(), &status) == 0 && (status.st_mode & S_IWOTH) == 0 && (status.st_mode & S_IWGRP) != 0) {
            groups.push_back(status.st_gid);
        }
    }
    return groups;
}

void drop_privileges(const SandboxSpec& spec) {
    // The loop ends at the last capability, or at once in a process that has none.
    for (int capability = 0; prctl(PR_CAPBSET_DROP, capability) == 0;) {
        ++capability;
    }
    if (spec.become_nobody) {
        const std::vector<gid_t> groups = device_groups(spec);
        require_call(setgroups(groups.size(), groups.data()), "drop the groups");
        require_call(setresgid(k_nobody, k_nobody, k_nobody), "change the group");
        require_call(setresuid(k_nobody, k_nobody, k_nobody), "change the user");
    }
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> no_capabilities{};
    require_call(syscall(SYS_capset, &header, no_capabilities.data()), "drop the capabilities");
}

void confine(const SandboxSpec& spec) {
    require_call(setsid() < 0 ? -1 : 0, "start a session");
    require_call(chdir(spec.folder.c_str()), "enter " + spec.folder);
    require_call(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "give up new privileges");
    volunteer_for_oom_killer();
    limit_resources(spec);
    if (spec.isolation == Isolation::landlock) {
        enter_landlock(spec);
    }
    drop_privileges(spec);
    if (!filter_system_calls(spec) && spec.isolation != Isolation::none) {
        throw os_failure("install the seccomp filter");
    }
    // A change of user clears the parent-death signal, so it is set last.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

// Landlock lets the processes of one domain signal each other, so the command needs one apart from its notifier's.
Descriptor ruleset_of_command(const SandboxSpec& spec) {
    const bool has_scopes = spec.isolation == Isolation::landlock && spec.landlock_version >= k_landlock_with_scopes;
    return has_scopes ? ruleset_against_signals() : Descriptor();
}

[[noreturn]] void exec_command(const SandboxSpec& spec, const Descriptor& ruleset) {
    if (ruleset) {
        enforce_ruleset(ruleset);
    }
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);

    const std::vector<std::string>& argv = spec.argv;
    std::vector<std::string> variables;
    for (const auto& [name, value] : spec.environment) {
        variables.emplace_back(name).append("=").append(value);
    }
    execve(argv.at(0).c_str(), c_strings(argv).data(), c_strings(variables).data());
    throw os_failure("start " + argv[0]);
}

}  // namespace

void exec_confined(const SandboxSpec& spec, int error_pipe) {
    const auto or_report = [error_pipe](const auto& action) {
        try {
            action();
        } catch (const std::exception& error) {
            write_all(error_pipe, error.what(), "the supervisor");
        }
        _exit(1);
    };
    or_report([&] {
        confine(spec);
        // It is made first, so that the notifier does not log its path as one that the command looked up.
        const Descriptor ruleset = ruleset_of_command(spec);
        exec_under_notifier(spec, [&] { or_report([&] { exec_command(spec, ruleset); }); });
    });
    _exit(1);
}

}  // namespace kernelpad
