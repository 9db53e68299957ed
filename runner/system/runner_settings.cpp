#include "runner/system/runner_settings.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "common/base/limits.hpp"
#include "common/job/stages.hpp"
#include "common/text/text.hpp"
#include "runner/system/host.hpp"

namespace kernelpad {
namespace {

constexpr std::uint64_t k_default_disk_bytes = 16 * k_gib;
constexpr std::uint64_t k_default_cache_bytes = 2 * k_gib;
constexpr std::uint64_t k_least_default_processes = 4096;
// Each of eight ranks may start several thread pools as wide as the machine.
constexpr std::uint64_t k_default_processes_per_cpu = 64;
constexpr double k_largest_size = 0x1p60;

// Reads sizes such as "512M", "1.5 GiB", "8Gi" and "8gb". Every unit is a power of 1024.
std::optional<std::uint64_t> parse_size(std::string_view text) {
    const std::size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
    std::optional<double> size = parse_number<double>(text.substr(0, digits));
    const std::string unit = to_lower(trim(text.substr(digits)));
    for (const std::string letter : {"", "k", "m", "g", "t"}) {
        if (!size || *size > k_largest_size) {
            break;
        }
        if (unit == letter || unit == letter + "b" ||
            (!letter.empty() && (unit == letter + "i" || unit == letter + "ib"))) {
            return static_cast<std::uint64_t>(*size);
        }
        *size *= k_kib;
    }
    return std::nullopt;
}

class SettingReader {
public:
    explicit SettingReader(const Environment& environment) : m_environment(environment) {}

    [[nodiscard]] std::string_view text(const std::string& name) const {
        const auto variable = m_environment.find(name);
        return variable == m_environment.end() ? "" : trim(variable->second);
    }

    [[nodiscard]] std::vector<std::string> list(const std::string& name, char separator) const {
        std::vector<std::string> items;
        for (const std::string_view item : split(text(name), separator)) {
            if (!trim(item).empty()) {
                items.emplace_back(trim(item));
            }
        }
        return items;
    }

    [[nodiscard]] std::vector<fs::path> paths(const std::string& name) const {
        std::vector<fs::path> paths;
        for (const std::string& item : list(name, ':')) {
            const fs::path path = (fs::path(item) / "").lexically_normal().parent_path();
            // A sandbox can make a folder in its own /tmp itself.
            if (std::error_code missing; path.is_absolute() && fs::exists(path, missing)) {
                paths.push_back(path);
            } else if (name != "KERNELPAD_SANDBOX_WRITABLE" || path.parent_path() != "/tmp") {
                throw bad_input(fmt::format("{} names {}, which {}", name, item,
                                            path.is_absolute() ? "does not exist" : "is not an absolute path"));
            }
        }
        return paths;
    }

    template <typename Enum>
    [[nodiscard]] std::optional<Enum> choice(const std::string& name) const {
        const std::optional<Enum> value = find_enum<Enum>(text(name));
        if (!value && !text(name).empty() && text(name) != "auto") {
            throw invalid(name, "one of: auto, " + enum_choices<Enum>());
        }
        return value;
    }

    [[nodiscard]] std::uint64_t size(const std::string& name, std::uint64_t fallback, std::uint64_t least) const {
        const std::optional<std::uint64_t> bytes = text(name).empty() ? fallback : parse_size(text(name));
        if (!bytes || *bytes < least) {
            throw invalid(name, least == 0 ? "a size such as 512M or 8G"
                                           : "a size such as 512M or 8G, of at least " + format_bytes(least));
        }
        return *bytes;
    }

    [[nodiscard]] std::uint64_t count(const std::string& name, std::uint64_t fallback, std::uint64_t most) const {
        const std::optional<std::uint64_t> number =
            text(name).empty() ? fallback : parse_number<std::uint64_t>(text(name));
        if (!number || *number == 0 || *number > most) {
            throw invalid(name, fmt::format("a whole number from 1 to {}", most));
        }
        return *number;
    }

    // A switch is on unless it is set to 0.
    [[nodiscard]] bool is_on(const std::string& name) const {
        if (!text(name).empty() && text(name) != "0" && text(name) != "1") {
            throw invalid(name, "0 or 1");
        }
        return text(name) != "0";
    }

    [[nodiscard]] Error invalid(const std::string& name, std::string_view wanted) const {
        return bad_input(fmt::format("{} is '{}', but must be {}", name, text(name), wanted));
    }

private:
    const Environment& m_environment;
};

}  // namespace

RunnerSettings read_runner_settings(const Environment& environment) {
    const SettingReader reader(environment);
    const std::uint64_t processes = std::max(k_least_default_processes, k_default_processes_per_cpu * usable_cpus());
    RunnerSettings settings{
        .isolation = reader.choice<Isolation>("KERNELPAD_ISOLATION"),
        .extra_variables = reader.list("KERNELPAD_SANDBOX_ENV", ','),
        .extra_paths = reader.paths("KERNELPAD_SANDBOX_PATHS"),
        .private_folders = reader.paths("KERNELPAD_SANDBOX_WRITABLE"),
        .shares_network = reader.text("KERNELPAD_SANDBOX_NETWORK") == "machine",
        .limits = {.memory_bytes = reader.size("KERNELPAD_MEMORY_LIMIT", usable_memory_bytes() / 5 * 4, k_mib),
                   .disk_bytes = reader.size("KERNELPAD_DISK_LIMIT", k_default_disk_bytes, k_mib),
                   .processes = reader.count("KERNELPAD_PROCESS_LIMIT", processes, 4'000'000)},
        .control_group = reader.text("KERNELPAD_CGROUP"),
        .cache_bytes = reader.size("KERNELPAD_CACHE_LIMIT", k_default_cache_bytes, 0),
        .build_timeout = std::chrono::seconds(reader.count("KERNELPAD_BUILD_TIMEOUT", k_build_timeout.count(), 3600)),
        .starts_warm = reader.is_on("KERNELPAD_WARM_START"),
        .device = reader.choice<Runtime>("KERNELPAD_DEVICE").value_or(Runtime::cpu),
        .busy_timeout = std::chrono::seconds(reader.count("KERNELPAD_BUSY_TIMEOUT", 60, 600)),
        .lease_folder = reader.text("KERNELPAD_LEASE_FOLDER"),
        .lease_cores = reader.choice<LeaseCores>("KERNELPAD_LEASE_CORES"),
        .has_neighbours = !reader.text("KERNELPAD_INTERNAL_NEIGHBOURS").empty(),
    };
    // A folder that was made here would be this container's own, and keep no other runner out.
    if (std::error_code missing;
        !settings.lease_folder.empty() &&
        (settings.lease_folder.is_relative() || !fs::is_directory(settings.lease_folder, missing))) {
        throw reader.invalid("KERNELPAD_LEASE_FOLDER", "the absolute path of a folder that exists");
    }
    if (!settings.shares_network && !reader.text("KERNELPAD_SANDBOX_NETWORK").empty()) {
        throw reader.invalid("KERNELPAD_SANDBOX_NETWORK", "'machine', or not set");
    }
    if (std::error_code missing;
        !settings.control_group.empty() && !fs::exists(settings.control_group / "cgroup.subtree_control", missing)) {
        throw reader.invalid("KERNELPAD_CGROUP", "the folder of a control group of version 2");
    }
    // Every sandbox has its own /tmp and /dev/shm already.
    std::erase_if(settings.private_folders, [](const fs::path& path) { return path == "/tmp" || path == "/dev/shm"; });
    return settings;
}

}  // namespace kernelpad
