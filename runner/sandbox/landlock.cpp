#include "runner/sandbox/landlock.hpp"

#include <algorithm>
#include <array>
#include <cerrno>

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/files.hpp"
#include "common/text/text.hpp"

namespace kernelpad {
namespace {

// The kernel's interface is spelled out here, because a distribution's header is often older than its kernel.
struct RulesetAttributes {
    std::uint64_t file_rights;
    std::uint64_t network_rights;
    std::uint64_t scopes;
};
struct [[gnu::packed]] PathRule {
    std::uint64_t rights;
    std::int32_t descriptor;
};
constexpr unsigned k_ask_version = 1;
constexpr int k_path_rule = 1;

constexpr std::uint64_t k_execute = 1U << 0U;
constexpr std::uint64_t k_write_file = 1U << 1U;
constexpr std::uint64_t k_read_file = 1U << 2U;
constexpr std::uint64_t k_read_folder = 1U << 3U;
constexpr std::uint64_t k_rights_of_version_1 = (1U << 13U) - 1;
constexpr std::uint64_t k_move = 1U << 13U;
constexpr std::uint64_t k_truncate = 1U << 14U;
constexpr std::uint64_t k_connect_by_path = 1U << 16U;
constexpr std::uint64_t k_abstract_sockets = 1U << 0U;
constexpr std::uint64_t k_signals = 1U << 1U;

constexpr std::uint64_t k_use_file = k_read_file | k_write_file | k_truncate;

RulesetAttributes attributes_for(int version) {
    return {.file_rights = k_rights_of_version_1 | (version >= k_landlock_with_renames ? k_move : 0) |
                           (version >= k_landlock_with_truncate ? k_truncate : 0) |
                           (version >= k_landlock_with_named_sockets ? k_connect_by_path : 0),
            .network_rights = 0,
            .scopes = version >= k_landlock_with_scopes ? k_abstract_sockets | k_signals : 0};
}

// Docker and Kubernetes mount these read-only, so that a container's root cannot change the host.
bool are_kernel_settings_read_only() {
    return std::ranges::all_of(
        std::array{"/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus"}, [](const char* path) {
            struct statvfs status{};
            return statvfs(path, &status) == 0 ? (status.f_flag & ST_RDONLY) != 0 : errno == ENOENT;
        });
}

class Ruleset {
public:
    explicit Ruleset(const RulesetAttributes& attributes)
        : m_attributes(attributes),
          m_descriptor(static_cast<int>(syscall(SYS_landlock_create_ruleset, &m_attributes, sizeof m_attributes, 0))) {
        if (!m_descriptor) {
            throw os_failure("create a Landlock ruleset");
        }
    }

    void allow(const std::string& path, std::uint64_t rights) {
        const Descriptor file(open(path.c_str(), O_PATH | O_CLOEXEC));
        struct stat status{};
        if (!file || fstat(file.get(), &status) != 0) {
            return;
        }
        const std::uint64_t possible = S_ISDIR(status.st_mode) ? ~0ULL : k_use_file | k_execute;
        const PathRule rule{rights & possible & m_attributes.file_rights, file.get()};
        if (syscall(SYS_landlock_add_rule, m_descriptor.get(), k_path_rule, &rule, 0) != 0) {
            throw os_failure("add a Landlock rule for " + path);
        }
    }

    [[nodiscard]] Descriptor finish() && { return std::move(m_descriptor); }

private:
    RulesetAttributes m_attributes;
    Descriptor m_descriptor;
};

}  // namespace

int landlock_version() {
    const int version = std::max(0, static_cast<int>(syscall(SYS_landlock_create_ruleset, nullptr, 0, k_ask_version)));
    // The variable lets the tests imitate an older kernel.
    return std::min(version, parse_number<int>(get_env("KERNELPAD_TEST_LANDLOCK").value_or("")).value_or(version));
}

void enter_landlock(const SandboxSpec& spec) {
    Ruleset rules(attributes_for(spec.landlock_version));
    for (const std::string& path : spec.readable) {
        rules.allow(path, k_read_file | k_read_folder | k_execute);
    }
    for (const std::string& path : spec.writable) {
        rules.allow(path, ~0ULL);
    }
    for (const std::string& path : spec.devices) {
        rules.allow(path, k_use_file);
    }
    for (const char* path : {"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"}) {
        rules.allow(path, k_use_file);
    }

    // The CUDA driver names its threads by writing to /proc, and fails to start if it cannot. Where root could change
    // the kernel's settings there, /proc stays read-only and the preloaded library discards those writes.
    const bool writes_proc =
        !spec.devices.empty() && (spec.become_nobody || geteuid() != 0 || are_kernel_settings_read_only());
    rules.allow("/proc", k_read_file | k_read_folder | (writes_proc ? k_use_file : 0));
    enforce_ruleset(std::move(rules).finish());
}

Descriptor ruleset_against_signals() {
    // A ruleset can forbid moves between folders merely by not mentioning them.
    Ruleset rules({.file_rights = k_move, .network_rights = 0, .scopes = k_signals});
    rules.allow("/", k_move);
    return std::move(rules).finish();
}

void enforce_ruleset(const Descriptor& ruleset) {
    if (syscall(SYS_landlock_restrict_self, ruleset.get(), 0) != 0) {
        throw os_failure("enter Landlock");
    }
}

}  // namespace kernelpad
