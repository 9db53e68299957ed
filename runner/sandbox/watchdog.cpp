#include "runner/sandbox/watchdog.hpp"

#include <algorithm>
#include <memory>
#include <set>

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "common/base/files.hpp"
#include "common/text/text.hpp"
#include "runner/system/kernel_files.hpp"

namespace kernelpad {
namespace {

constexpr std::uint64_t k_stat_block_bytes = 512;
// Walking folders takes at most a twentieth of a core, until the pause reaches its longest.
constexpr int k_disk_pause_factor = 20;
constexpr std::chrono::steady_clock::duration k_longest_disk_pause = std::chrono::seconds(2);

std::uint64_t shared_memory_in_use() {
    struct statvfs status{};
    return statvfs("/dev/shm", &status) == 0 ? (status.f_blocks - status.f_bfree) * status.f_frsize : 0;
}

// Adds up folders that a hostile command may be changing, so it works by descriptor and follows no symlink.
struct DiskUse {
    std::uint64_t bytes = 0;
    std::uint64_t files = 0;
    bool too_deep = false;
    // The walk ends at these limits.
    std::uint64_t max_files = k_max_sandbox_files;
    int max_depth = k_max_sandbox_depth;

    void add_folder(int parent, const char* name, int depth) {
        too_deep = too_deep || depth > max_depth;
        const Descriptor folder(openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
        if (!folder || too_deep) {
            return;
        }
        Descriptor readable(openat(folder.get(), ".", O_RDONLY | O_CLOEXEC));
        if (!readable) {
            // Taking the permissions off a folder must not hide what it holds.
            chmod(fmt::format("/proc/self/fd/{}", folder.get()).c_str(), S_IRWXU);
            readable = Descriptor(openat(folder.get(), ".", O_RDONLY | O_CLOEXEC));
        }
        const auto close_listing = [](DIR* open) { closedir(open); };
        const std::unique_ptr<DIR, decltype(close_listing)> listing(fdopendir(readable.release()));
        while (const dirent* entry = listing && files <= max_files ? readdir(listing.get()) : nullptr) {
            add_entry(folder.get(), entry->d_name, depth);
        }
    }

    void add_entry(int folder, const char* name, int depth) {
        struct stat status{};
        if (name == std::string_view(".") || name == std::string_view("..") ||
            fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0) {
            return;
        }
        ++files;
        // A sparse file counts in full, since a copy of it would.
        bytes += std::max<std::uint64_t>(status.st_size, status.st_blocks * k_stat_block_bytes);
        if (S_ISDIR(status.st_mode)) {
            add_folder(folder, name, depth + 1);
        }
    }

    void add_deleted_files(const std::vector<ProcessInfo>& processes) {
        std::set<std::pair<dev_t, ino_t>> seen;
        for (const ProcessInfo& process : processes) {
            const std::string folder = fmt::format("/proc/{}/fd", process.pid);
            for (const int descriptor : numbered_entries(folder)) {
                struct stat status{};
                if (stat(fmt::format("{}/{}", folder, descriptor).c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
                    status.st_nlink == 0 && seen.emplace(status.st_dev, status.st_ino).second) {
                    bytes += status.st_blocks * k_stat_block_bytes;
                }
            }
        }
    }
};

template <typename Measure>
std::uint64_t sum_over(const std::vector<ProcessInfo>& processes, Measure measure) {
    std::uint64_t sum = 0;
    for (const ProcessInfo& process : processes) {
        sum += std::invoke(measure, process);
    }
    return sum;
}

OverLimit over_processes(const SandboxLimits& limits) {
    return {fmt::format("the limit of {} processes and threads", limits.processes)};
}

OverLimit over_memory(const SandboxLimits& limits) {
    return {"the memory limit of " + format_bytes(limits.memory_bytes)};
}

}  // namespace

std::uint64_t bytes_in_folder(const fs::path& folder) {
    // A job's folder holds several copies of what a sandbox wrote, so it may be past the limits of one.
    DiskUse use{.max_files = UINT64_MAX, .max_depth = 2 * k_max_sandbox_depth};
    use.add_folder(AT_FDCWD, folder.c_str(), 0);
    return use.bytes;
}

std::optional<OverLimit> Watchdog::check_control_group() const {
    if (kernel_number(read_kernel_file(m_spec.memory_events), "oom_kill") > 0U) {
        return over_memory(m_spec.limits);
    }
    if (kernel_number(read_kernel_file(m_spec.process_events), "max") > 0U) {
        return over_processes(m_spec.limits);
    }
    return std::nullopt;
}

std::optional<OverLimit> Watchdog::check() {
    if (std::optional<OverLimit> over = check_control_group()) {
        return over;
    }
    const std::vector<ProcessInfo> processes = living_descendants();
    if (m_spec.process_events.empty() && sum_over(processes, &ProcessInfo::threads) > m_spec.limits.processes) {
        return over_processes(m_spec.limits);
    }
    std::optional<OverLimit> over = check_memory(processes);
    const auto start = std::chrono::steady_clock::now();
    if (!over && start >= m_next_disk_check) {
        over = check_disk(processes);
        const auto end = std::chrono::steady_clock::now();
        m_next_disk_check = end + std::min((end - start) * k_disk_pause_factor, k_longest_disk_pause);
    }
    return over;
}

std::optional<OverLimit> Watchdog::check_memory(const std::vector<ProcessInfo>& processes) {
    std::uint64_t bytes = sum_over(processes, resident_bytes);
    if (bytes > m_spec.limits.memory_bytes) {
        bytes = sum_over(processes, proportional_bytes);
    }
    m_peak_memory = std::max(m_peak_memory, bytes);
    if (bytes > m_spec.limits.memory_bytes && m_spec.memory_events.empty()) {
        return over_memory(m_spec.limits);
    }
    return std::nullopt;
}

std::optional<OverLimit> Watchdog::check_disk(const std::vector<ProcessInfo>& processes) const {
    // At the other levels the command's /dev/shm is one of its writable folders.
    DiskUse use{.bytes = m_spec.isolation == Isolation::bubblewrap ? shared_memory_in_use() : 0};
    for (const std::string& folder : m_spec.writable) {
        use.add_folder(AT_FDCWD, folder.c_str(), 0);
    }
    use.add_deleted_files(processes);

    if (const std::uint64_t others = m_spec.disk_bytes_of_others; use.bytes + others >= m_spec.limits.disk_bytes) {
        return OverLimit{"the disk limit of " + format_bytes(m_spec.limits.disk_bytes) +
                         (others > 0 ? ", of which the job's other variants hold " + format_bytes(others) : "")};
    }
    if (use.files > k_max_sandbox_files) {
        return OverLimit{fmt::format("the limit of {} files", k_max_sandbox_files)};
    }
    if (use.too_deep) {
        return OverLimit{fmt::format("the limit of {} nested folders", k_max_sandbox_depth)};
    }
    return std::nullopt;
}

}  // namespace kernelpad
