#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "common/json/json.hpp"
#include "runner/sandbox/sandbox.hpp"

namespace kernelpad {

// The paths that a compiler looked up, found or not. Those of the job's own folder are relative to the task's, and a
// folder that was listed ends in a slash.
using Inputs = std::set<std::string>;

struct CompilerRun {
    ConfinedOutcome outcome;
    // Nothing where the kernel does not let them be seen.
    std::optional<Inputs> inputs;
};

[[nodiscard]] CompilerRun run_compiler(const Sandbox& sandbox, const Box& box, ConfinedCommand command,
                                       const fs::path& task_folder);

// Tells whether a compiler would find what it found before. Several threads may use it at once.
class InputStates {
public:
    explicit InputStates(fs::path task_folder) : m_task_folder(std::move(task_folder)) {}

    // Nothing if they are too many or too large, or one of the machine's has changed since this object was made.
    [[nodiscard]] std::optional<json::object> record(const Inputs& inputs);
    [[nodiscard]] bool are_unchanged(const json::object& recorded);

private:
    struct State {
        // What kind of thing is there, and the hash of what it holds.
        std::string content;
        // Differs whenever a file may have changed, so that an equal one spares the hashing.
        std::string stamp;
        WallTime changed;
        std::uint64_t bytes = 0;
    };

    [[nodiscard]] State state_of(const std::string& input, std::uint64_t max_bytes);

    fs::path m_task_folder;
    WallTime m_start = std::chrono::system_clock::now();
    std::mutex m_mutex;
    std::map<std::string, std::string> m_content_by_stamp;
};

// The SHA-256 of a file that may be too large to hold. `copy` gets its bytes too, if given.
[[nodiscard]] std::string hash_file(const fs::path& path, AtomicFile* copy = nullptr);

}  // namespace kernelpad
