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
#include "runner/sandbox/warden.hpp"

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

void limit_resources(const Orders& orders) {
    const uid_t user = orders.become_nobody ? k_nobody : getuid();
    lower_limit(RLIMIT_NPROC, threads_of_user(user) + orders.limits.processes + k_process_headroom);
    lower_limit(RLIMIT_FSIZE, orders.limits.disk_bytes);
    lower_limit(RLIMIT_CORE, 0);
}

// If the machine runs out of memory between two samples, the kernel takes the submission first.
void volunteer_for_oom_killer() {
    // Only a dumpable process may write its own files in /proc.
    prctl(PR_SET_DUMPABLE, 1);
    std::ofstream("/proc/self/oom_score_adj") << 1000;
}

// /dev/kfd and /dev/dri are open only to a group such as `render`.
std::vector<gid_t> device_groups(const Orders& orders) {
    std::vector<gid_t> groups;
    for (const std::string& device : orders.devices) {
        struct stat status{};
        if (stat(device.c_str(), &status) == 0 && (status.st_mode & S_IWOTH) == 0 && (status.st_mode & S_IWGRP) != 0) {
            groups.push_back(status.st_gid);
        }
    }
    return groups;
}

void drop_privileges(const Orders& orders) {
    // Fails at once for a process that had none to gain.
    for (int capability = 0; prctl(PR_CAPBSET_DROP, capability) == 0;) {
        ++capability;
    }
    if (orders.become_nobody) {
        const std::vector<gid_t> groups = device_groups(orders);
        require_call(setgroups(groups.size(), groups.data()), "drop the groups");
        require_call(setresgid(k_nobody, k_nobody, k_nobody), "change the group");
        require_call(setresuid(k_nobody, k_nobody, k_nobody), "change the user");
    }
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> no_capabilities{};
    require_call(syscall(SYS_capset, &header, no_capabilities.data()), "drop the capabilities");
}

void confine(const Orders& orders) {
    require_call(setsid() < 0 ? -1 : 0, "start a session");
    require_call(chdir(orders.folder.c_str()), "enter " + orders.folder);
    require_call(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "give up new privileges");
    volunteer_for_oom_killer();
    limit_resources(orders);
    if (orders.isolation == Isolation::landlock) {
        enter_landlock(orders);
    }
    drop_privileges(orders);
    if (!filter_system_calls(orders) && orders.isolation != Isolation::none) {
        throw os_failure("install the seccomp filter");
    }
    // A change of user clears this, so it comes last.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

[[noreturn]] void exec_command(const Orders& orders) {
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);

    const std::vector<std::string>& argv = orders.argv;
    std::vector<std::string> variables;
    for (const auto& [name, value] : orders.environment) {
        variables.emplace_back(name).append("=").append(value);
    }
    execve(argv.at(0).c_str(), c_strings(argv).data(), c_strings(variables).data());
    throw os_failure("start " + argv[0]);
}

}  // namespace

void exec_confined(const Orders& orders, int trouble) {
    const auto or_report = [trouble](const auto& action) {
        try {
            action();
        } catch (const std::exception& error) {
            write_all(trouble, error.what(), "the supervisor");
        }
        _exit(1);
    };
    or_report([&] {
        confine(orders);
        exec_under_warden(orders, [&] { or_report([&] { exec_command(orders); }); });
    });
    _exit(1);
}

}  // namespace kernelpad
