#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "common/json/json.hpp"
#include "runner/sandbox/sandbox.hpp"

namespace kernelpad {

// The paths that a command looked up, whether or not it found them. A path in the job's folder is relative to the
// task's folder, and the path of a folder that was listed ends in a slash.
using Inputs = std::set<std::string>;

// Collects the paths that one confined command and all its descendants look up.
class LookupLog {
public:
    // Changes the command so that its result pipe carries the paths. The log must outlive the command's run.
    explicit LookupLog(ConfinedCommand& command);
    LookupLog(const LookupLog&) = delete;
    LookupLog& operator=(const LookupLog&) = delete;

    // Call this after the run, while the box is as the command left it. Returns nothing if a lookup may be missing.
    [[nodiscard]] std::optional<Inputs> inputs(const Sandbox& sandbox, const Box& box,
                                               const fs::path& task_folder) const;
    // Returns all the paths as the command gave them, under the same condition.
    [[nodiscard]] std::optional<std::set<std::string>> paths() const;

private:
    const ConfinedCommand& m_command;
    std::string m_log;
};

struct CompilerRun {
    ConfinedOutcome outcome;
    // This is empty where the kernel does not let the lookups be seen.
    std::optional<Inputs> inputs;
};

[[nodiscard]] CompilerRun run_compiler(const Sandbox& sandbox, const Box& box, ConfinedCommand command,
                                       const fs::path& task_folder);

// How to tell that a file is unchanged. Comparing contents also accepts an equal file that was installed anew.
// Comparing inode, size and time of change reads no file, which matters for the gigabytes of libraries that PyTorch
// loads.
enum class FileComparison { content, metadata };

// Tells whether a command would find what it found before. Several threads may use it at once.
class InputStates {
public:
    InputStates(fs::path task_folder, FileComparison comparison)
        : m_task_folder(std::move(task_folder)), m_comparison(comparison) {}

    // Returns nothing if the inputs are too large to hash, or if one outside the job has changed since this object was
    // made.
    [[nodiscard]] std::optional<json::object> record(const Inputs& inputs);
    [[nodiscard]] bool are_unchanged(const json::object& recorded);

private:
    struct State {
        // What kind of thing is there, and the hash of what it holds.
        std::string content;
        // The stamp changes whenever the file may have, so a file with a known stamp is not hashed again.
        std::string stamp;
        WallTime changed;
        std::uint64_t bytes = 0;
    };

    [[nodiscard]] State state_of(const std::string& input, std::uint64_t max_bytes);

    fs::path m_task_folder;
    FileComparison m_comparison;
    WallTime m_start = std::chrono::system_clock::now();
    std::mutex m_mutex;
    std::map<std::string, std::string> m_content_by_stamp;
};

// Returns the SHA-256 of a file that may be too large to hold. `copy` gets its bytes too, if given.
[[nodiscard]] std::string hash_file(const fs::path& path, AtomicFile* copy = nullptr);

}  // namespace kernelpad
