#include "runner/sandbox/obstacles.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/process.hpp"
#include "common/text/text.hpp"
#include "runner/system/kernel_files.hpp"

namespace kernelpad {
namespace {

// The kernel keeps these folders empty, so a mount on one of them hides nothing.
constexpr std::array k_empty_proc_folders{"/proc/sys/fs/binfmt_misc", "/proc/fs/nfsd", "/proc/xen"};

// A user namespace may mount a /proc of its own only if it can already see one with nothing mounted over any part.
// Returns the paths that are covered, or none if there is such a /proc.
std::vector<std::string> masked_proc_paths() {
    std::vector<std::string> masked;
    const std::string mounts = read_kernel_file("/proc/self/mounts");
    for (const std::string_view line : split_lines(mounts)) {
        const std::vector<std::string_view> words = split(line, ' ');
        if (words.size() < 3) {
            continue;
        }
        const std::string_view path = words[1];
        if (path.starts_with("/proc/") && std::ranges::count(k_empty_proc_folders, path) == 0) {
            masked.emplace_back(path);
        } else if (words[2] == "proc" && !is_within(path, "/proc")) {
            return {};
        }
    }
    return masked;
}

std::string cure_for_masked_proc(const std::vector<std::string>& masked) {
    const auto is_nvidias = [](const std::string& path) { return is_within(path, "/proc/driver/nvidia"); };
    // Unmasking does not remove the mounts that NVIDIA's container toolkit adds.
    if (std::ranges::any_of(masked, is_nvidias)) {
        return "parts of /proc are masked, some by NVIDIA's container toolkit, which `procMount: Unmasked` does not "
               "undo, so make the container privileged and run `mkdir /run/proc && mount -t proc proc /run/proc` in it "
               "before the runner starts";
    }
    return fmt::format(
        "parts of /proc are masked, such as {}, so give a pod `procMount: Unmasked` with `hostUsers: false`, or give "
        "Docker `--security-opt systempaths=unconfined`",
        masked.front());
}

bool can_make_user_namespace() {
    const pid_t child = fork();
    if (child == 0) {
        _exit(unshare(CLONE_NEWUSER) == 0 ? 0 : 1);
    }
    int status = -1;
    return child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0;
}

bool sysctl_is(const std::string& name, std::string_view value) {
    return trim(read_kernel_file("/proc/sys/" + replace_all(name, ".", "/"))) == value;
}

std::string cure_for_user_namespaces() {
    if (sysctl_is("user.max_user_namespaces", "0")) {
        return "user namespaces are turned off, so run `sysctl user.max_user_namespaces=15000` on the host";
    }
    if (sysctl_is("kernel.unprivileged_userns_clone", "0")) {
        return "user namespaces are turned off, so run `sysctl kernel.unprivileged_userns_clone=1` on the host";
    }
    if (kernel_number(read_kernel_file("/proc/self/status"), "Seccomp") > 0U) {
        return "a seccomp profile forbids user namespaces, so give a pod `seccompProfile: {type: Unconfined}`, or give "
               "Docker `--security-opt seccomp=unconfined`";
    }
    return "allow this user to create user namespaces";
}

}  // namespace

std::string cures_for_bubblewrap() {
    std::vector<std::string> cures;
    if (!find_program("bwrap")) {
        cures.emplace_back("install bubblewrap");
    }
    if (!can_make_user_namespace()) {
        cures.push_back(cure_for_user_namespaces());
    }
    if (contains(read_kernel_file("/proc/self/attr/current"), "(enforce)")) {
        cures.emplace_back(
            "a container's AppArmor profile denies mounts, so give a pod `appArmorProfile: {type: Unconfined}`, or "
            "give Docker `--security-opt apparmor=unconfined`");
    } else if (geteuid() != 0 && sysctl_is("kernel.apparmor_restrict_unprivileged_userns", "1")) {
        cures.emplace_back(
            "AppArmor restricts user namespaces, so give bwrap a profile that allows them, or run `sysctl "
            "kernel.apparmor_restrict_unprivileged_userns=0` on the host");
    }
    if (const std::vector<std::string> masked = masked_proc_paths(); !masked.empty()) {
        cures.push_back(cure_for_masked_proc(masked));
    }
    return fmt::format("{}", fmt::join(cures, "; "));
}

}  // namespace kernelpad
