#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/base/files.hpp"
#include "common/base/limits.hpp"
#include "launcher/launch/backend.hpp"

namespace kernelpad {

// What remains of a local run.
struct LocalRecord {
    std::string conclusion;
    std::vector<std::string> log_tail;
    std::vector<Artifact> artifacts;
};

struct LocalRetention {
    std::size_t runs = 50;
    std::uint64_t bytes = 2 * k_gib;
    // For whoever stores ids elsewhere: one is then never given out again, even if all runs are removed.
    bool has_ids_from_clock = false;
};

// The local runs on disk, shared by all of a user's processes: a numbered folder for each, locked while it runs.
class LocalStore {
public:
    struct Claim {
        RunId id = 0;
        // The run counts as going for as long as this is open, here or in the runner.
        Descriptor lock;
    };

    explicit LocalStore(const fs::path& root, LocalRetention retention = {});

    // Makes the folder of a new run.
    [[nodiscard]] Claim claim() const;
    // Zips what the runner left as the workflows do, writes the record, and removes the working folder.
    // Then it removes the oldest runs beyond the retention, but neither this one nor any that is going.
    void seal(RunId id, LocalRecord record) const;

    // For a run that is no longer going and whose owner may have died. Seals it if the runner left a result, and
    // returns whether it is sealed.
    [[nodiscard]] bool salvage(RunId id) const;
    // Unless it is going.
    void remove(RunId id) const;
    // Removes the runs that ended before then.
    void expire(WallTime time) const;

    [[nodiscard]] bool is_going(RunId id) const;
    // Nothing while the run is going. Throws if there is no such run.
    [[nodiscard]] std::optional<LocalRecord> read(RunId id) const;

    [[nodiscard]] fs::path folder(RunId id) const { return m_root / std::to_string(id); }
    [[nodiscard]] fs::path work_folder(RunId id) const { return folder(id) / "work"; }
    [[nodiscard]] fs::path pid_file(RunId id) const { return work_folder(id) / "runner.pid"; }
    [[nodiscard]] fs::path zip_path(RunId id, std::string_view artifact_name) const;

private:
    [[nodiscard]] std::vector<RunId> ids_newest_first() const;
    [[nodiscard]] Descriptor lock_root() const;
    void prune(RunId spared) const;

    fs::path m_root;
    LocalRetention m_retention;
};

}  // namespace kernelpad
