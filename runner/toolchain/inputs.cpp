#include "runner/toolchain/inputs.hpp"

#include <algorithm>
#include <fstream>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/crypto.hpp"
#include "common/base/limits.hpp"
#include "common/text/utf8.hpp"
#include "runner/sandbox/seccomp_notifier.hpp"

namespace kernelpad {
namespace {

constexpr std::size_t k_max_lookup_log_bytes = 16 * k_mib;
constexpr std::uint64_t k_max_input_bytes = 2 * k_gib;
constexpr int k_max_link_hops = 40;

// Returns the place in the job's folder that a command reaches by this path, or "" if the path leads elsewhere.
fs::path place_in_job(const fs::path& path, const Sandbox& sandbox, const Box& box, const View& view) {
    const fs::path short_job = sandbox.short_name(sandbox.job_folder()).parent_path();
    if (is_within(path, short_job)) {
        return sandbox.job_folder() / path.lexically_relative(short_job);
    }
    if (is_within(path, sandbox.job_folder())) {
        return path;
    }
    std::error_code unreachable;
    const bool is_temporary = is_within(path, "/tmp") && !view.covers(fs::weakly_canonical(path, unreachable));
    return is_temporary ? box.tmp() / path.lexically_relative("/tmp") : fs::path();
}

// A command can reach the machine's files through symlinks of its own, which a later job will not have.
fs::path follow_links_in_job(fs::path path, const Sandbox& sandbox, const Box& box, const View& view) {
    for (int hop = 0; hop < k_max_link_hops; ++hop) {
        const fs::path place = place_in_job(path, sandbox, box, view);
        fs::path walked = sandbox.job_folder();
        fs::path target;
        std::error_code no_link;
        for (const fs::path& part : place.empty() ? fs::path() : place.lexically_relative(sandbox.job_folder())) {
            if (!target.empty()) {
                target /= part;
                continue;
            }
            walked /= part;
            if (fs::is_symlink(walked, no_link)) {
                target = walked.parent_path() / fs::read_symlink(walked, no_link);
            }
        }
        if (target.empty()) {
            break;
        }
        path = std::move(target);
    }
    return path;
}

// Leaves out the paths that cannot differ between two runs: those in the box, and those that the sandbox does not show.
Inputs inputs_among(const std::set<std::string>& lookups, const Sandbox& sandbox, const Box& box, const View& view,
                    const fs::path& task_folder) {
    Inputs inputs;
    for (const std::string& asked_for : lookups) {
        // This names a file that the command has looked up already. Here it would lead to one that the runner has open.
        if (fs::path(asked_for).parent_path() == "/proc/self/fd") {
            continue;
        }
        const std::string lookup = follow_links_in_job(asked_for, sandbox, box, view);
        std::error_code unreachable;
        const fs::path real = fs::weakly_canonical(lookup, unreachable);
        const auto is_in = [&](const fs::path& folder) { return is_within(real, folder); };
        const bool is_shown =
            sandbox.isolation() == Isolation::none ? !is_within(sandbox.job_folder(), real) : view.covers(real);
        if (!is_shown || is_in(box.root()) || std::ranges::any_of(std::array{"/proc", "/sys", "/dev"}, is_in)) {
            continue;
        }
        inputs.insert(is_in(sandbox.job_folder())
                          ? real.lexically_relative(task_folder).native() + (lookup.ends_with('/') ? "/" : "")
                          : lookup);
    }
    return inputs;
}

WallTime time_of_change(const struct stat& status) {
    const auto changed = std::chrono::seconds(status.st_ctim.tv_sec) + std::chrono::nanoseconds(status.st_ctim.tv_nsec);
    return WallTime(std::chrono::duration_cast<WallTime::duration>(changed));
}

// A symlink that was switched during the run can lead to files that look old and yet are not those that were read.
bool pass_through_new_link(const Inputs& inputs, WallTime start) {
    std::set<std::string> seen;
    for (const std::string& input : inputs) {
        for (fs::path path = input; path.is_absolute() && seen.insert(path).second; path = path.parent_path()) {
            struct stat status{};
            if (lstat(path.c_str(), &status) == 0 && S_ISLNK(status.st_mode) && time_of_change(status) >= start) {
                return true;
            }
        }
    }
    return false;
}

std::string hash_listing(const fs::path& folder) {
    std::set<std::string> names;
    std::error_code unreadable;
    for (const fs::path& entry : fs::directory_iterator(folder, unreadable)) {
        names.insert(entry.filename());
    }
    return sha256_hex(fmt::format("{}", fmt::join(names, "/")));
}

}  // namespace

LookupLog::LookupLog(ConfinedCommand& command) : m_command(command) {
    command.logs_lookups = true;
    command.read_result = [this](std::string_view bytes) {
        m_log.append(m_log.size() < k_max_lookup_log_bytes ? bytes : "");
        return true;
    };
}

std::optional<std::set<std::string>> LookupLog::paths() const {
    return m_log.size() < k_max_lookup_log_bytes ? read_lookups(m_log) : std::nullopt;
}

std::optional<Inputs> LookupLog::inputs(const Sandbox& sandbox, const Box& box, const fs::path& task_folder) const {
    const auto lookups = paths();
    if (!lookups) {
        return std::nullopt;
    }
    return inputs_among(*lookups, sandbox, box, sandbox.view_for(m_command), task_folder);
}

CompilerRun run_compiler(const Sandbox& sandbox, const Box& box, ConfinedCommand command, const fs::path& task_folder) {
    LookupLog log(command);  // NOLINT(misc-const-correctness): the command's reader changes it.
    CompilerRun run{sandbox.run(box, command)};
    run.inputs = log.inputs(sandbox, box, task_folder);
    return run;
}

std::optional<json::object> InputStates::record(const Inputs& inputs) {
    if (pass_through_new_link(inputs, m_start)) {
        return std::nullopt;
    }
    json::object recorded;
    std::uint64_t room = k_max_input_bytes;
    for (const std::string& input : inputs) {
        const State state = state_of(input, room);
        // The command may have read an earlier version of the file.
        const bool is_too_new = input.starts_with('/') && state.changed >= m_start;
        if (state.bytes > room || is_too_new || find_invalid_utf8(input)) {
            return std::nullopt;
        }
        room -= state.bytes;
        recorded[input] = json::array{state.content, state.stamp};
    }
    return recorded;
}

bool InputStates::are_unchanged(const json::object& recorded) {
    {
        const std::scoped_lock lock(m_mutex);
        for (const json::key_value_pair& input : recorded) {
            m_content_by_stamp.emplace(input.value().at(1).as_string(), input.value().at(0).as_string());
        }
    }
    return std::ranges::all_of(recorded, [this](const json::key_value_pair& input) {
        return input.value().at(0).as_string() == state_of(input.key(), k_max_input_bytes).content;
    });
}

InputStates::State InputStates::state_of(const std::string& input, std::uint64_t max_bytes) {
    const fs::path path = m_task_folder / input;
    struct stat status{};
    if (stat(path.c_str(), &status) != 0) {
        return {"absent"};
    }
    // A compiler finds its other parts from where its links lead.
    std::error_code no_link;
    const std::string kind = fmt::format("{:o} {} ", status.st_mode, fs::read_symlink(path, no_link).native());
    if (!S_ISREG(status.st_mode)) {
        return {kind + (input.ends_with('/') ? hash_listing(path) : "")};
    }

    const WallTime changed = time_of_change(status);
    const std::string metadata =
        fmt::format("{}{} {} {}", kind, status.st_ino, status.st_size, changed.time_since_epoch().count());
    // The device's number is left out here, because each new container of the same image has another.
    if (m_comparison == FileComparison::metadata) {
        return {.content = metadata, .changed = changed};
    }
    State state{.stamp = fmt::format("{} {}", metadata, status.st_dev),
                .changed = changed,
                .bytes = static_cast<std::uint64_t>(status.st_size)};
    std::unique_lock lock(m_mutex);
    if (const auto known = m_content_by_stamp.find(state.stamp); known != m_content_by_stamp.end()) {
        state.content = known->second;
    } else if (state.bytes <= max_bytes) {
        lock.unlock();
        state.content = kind + (access(path.c_str(), R_OK) == 0 ? hash_file(path) : "unreadable");
        lock.lock();
        m_content_by_stamp.emplace(state.stamp, state.content);
    }
    return state;
}

std::string hash_file(const fs::path& path, AtomicFile* copy) {
    std::ifstream file(path, std::ios::binary);
    Sha256 hash;
    for (std::array<char, 64 * k_kib> chunk; file.read(chunk.data(), chunk.size()) || file.gcount() > 0;) {
        const std::string_view bytes(chunk.data(), file.gcount());
        hash.update(bytes);
        if (copy != nullptr) {
            copy->write(bytes);
        }
    }
    if (!file.eof()) {
        throw failure("cannot read " + path.native());
    }
    return hash.hex();
}

}  // namespace kernelpad
