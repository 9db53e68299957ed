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
#include "runner/sandbox/warden.hpp"

namespace kernelpad {
namespace {

constexpr std::size_t k_max_lookup_log_bytes = 16 * k_mib;
constexpr std::uint64_t k_max_input_bytes = 2 * k_gib;

// Leaves out what cannot differ between two runs: the box, which starts empty, and what the sandbox does not show.
Inputs inputs_among(const std::set<std::string>& lookups, const Sandbox& sandbox, const Box& box, const View& view,
                    const fs::path& task_folder) {
    Inputs inputs;
    for (const std::string& lookup : lookups) {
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

std::string hash_listing(const fs::path& folder) {
    std::set<std::string> names;
    std::error_code unreadable;
    for (const fs::path& entry : fs::directory_iterator(folder, unreadable)) {
        names.insert(entry.filename());
    }
    return sha256_hex(fmt::format("{}", fmt::join(names, "/")));
}

}  // namespace

CompilerRun run_compiler(const Sandbox& sandbox, const Box& box, ConfinedCommand command, const fs::path& task_folder) {
    std::string log;
    command.logs_lookups = true;
    command.read_result = [&log](std::string_view bytes) {
        log.append(log.size() < k_max_lookup_log_bytes ? bytes : "");
        return true;
    };
    CompilerRun run{sandbox.run(box, command)};
    if (const auto lookups = log.size() < k_max_lookup_log_bytes ? read_lookups(log) : std::nullopt) {
        run.inputs = inputs_among(*lookups, sandbox, box, sandbox.view_for(command), task_folder);
    }
    return run;
}

std::optional<json::object> InputStates::record(const Inputs& inputs) {
    json::object recorded;
    std::uint64_t room = k_max_input_bytes;
    for (const std::string& input : inputs) {
        const State state = state_of(input, room);
        // The compiler may have read what was there before.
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

    const auto changed = std::chrono::seconds(status.st_ctim.tv_sec) + std::chrono::nanoseconds(status.st_ctim.tv_nsec);
    State state{
        .stamp = fmt::format("{}{} {} {} {}", kind, status.st_dev, status.st_ino, status.st_size, changed.count()),
        .changed = WallTime(std::chrono::duration_cast<WallTime::duration>(changed)),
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
