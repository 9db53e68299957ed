#include "runner/sandbox/nobody.hpp"

#include <algorithm>
#include <array>

#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/error.hpp"

namespace kernelpad {
namespace {

// A container may give root too few capabilities to become another user, end its processes and remove its files.
bool may_manage_other_users() {
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> held{};
    const auto holds = [&](int capability) { return (held[0].effective & CAP_TO_MASK(capability)) != 0; };
    return syscall(SYS_capget, &header, held.data()) == 0 &&
           std::ranges::all_of(std::array{CAP_CHOWN, CAP_DAC_OVERRIDE, CAP_FOWNER, CAP_KILL, CAP_SETGID, CAP_SETUID},
                               holds);
}

bool others_may(const fs::path& path, fs::perms permission) {
    std::error_code missing;
    return (fs::status(path, missing).permissions() & permission) != fs::perms::none;
}

}  // namespace

bool admit_nobody(const fs::path& job_folder) {
    // The first chown fails if this user namespace has no such user.
    return geteuid() == 0 && may_manage_other_users() && chown(job_folder.c_str(), k_nobody, k_nobody) == 0 &&
           chown(job_folder.c_str(), 0, k_nobody) == 0 && chmod(job_folder.c_str(), S_IRWXU | S_IXGRP) == 0;
}

bool nobody_can_read(const View& view, const fs::path& job_folder, Isolation isolation) {
    const auto readable = [&](const fs::path& tree) {
        bool open = others_may(tree, fs::perms::others_read) || is_within(tree, job_folder);
        // bubblewrap makes the folders above a tree anew.
        for (fs::path above = tree; isolation != Isolation::bubblewrap && above.has_relative_path();) {
            above = above.parent_path();
            open = open && (is_within(above, job_folder) || others_may(above, fs::perms::others_exec));
        }
        return open;
    };
    return std::ranges::all_of(view.trees(), readable) && readable(job_folder);
}

void open_job_to_nobody(const View& view, const fs::path& job_folder, const std::vector<std::string>& writable) {
    std::vector<fs::path> paths(writable.begin(), writable.end());
    std::ranges::copy(view.trees(), std::back_inserter(paths));
    for (fs::path path : paths) {
        for (; is_within(path.parent_path(), job_folder); path = path.parent_path()) {
            fs::permissions(
                path, fs::perms::others_read | fs::perms::others_exec | fs::perms::group_read | fs::perms::group_exec,
                fs::perm_options::add);
        }
    }
    std::ranges::for_each(writable, give_tree_to_nobody);
}

void give_tree_to_nobody(const fs::path& root) {
    const auto give = [](const fs::path& path) {
        // A link's owner decides nothing, and its time of change tells whether it was tampered with.
        if (!fs::is_symlink(path) && lchown(path.c_str(), k_nobody, k_nobody) != 0) {
            throw os_failure("change the owner of " + path.native());
        }
    };
    give(root);
    std::ranges::for_each(fs::recursive_directory_iterator(root), give);
}

}  // namespace kernelpad
