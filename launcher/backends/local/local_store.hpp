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
    // Set this if run ids are stored elsewhere. An id is then never given out again, even if all runs are removed.
    bool has_ids_from_clock = false;
};

// The local runs on disk, shared by all of a user's processes. Each has a numbered folder, which is locked while it
// runs.
class LocalStore {
public:
    struct Claim {
        RunId id = 0;
        // The run counts as running for as long as this is open, here or in the runner.
        Descriptor lock;
    };

    explicit LocalStore(const fs::path& root, LocalRetention retention = {});

    // Makes the folder of a new run.
    [[nodiscard]] Claim claim() const;
    // Zips the runner's output as the workflows do, writes the record, and removes the working folder. Then it removes
    // the oldest runs beyond the retention, but neither this one nor any that is running.
    void finalize(RunId id, LocalRecord record) const;

    // Takes a run that has ended and whose launcher may have died. Finalizes it if the runner left a result, and
    // returns whether it now has a record.
    [[nodiscard]] bool recover(RunId id) const;
    // Does nothing if the run is still running.
    void remove(RunId id) const;
    // Removes the runs that ended before `time`.
    void expire(WallTime time) const;

    [[nodiscard]] bool is_running(RunId id) const;
    // Signals the runner of a run that any process started, and marks the run as cancelled. Returns false if the runner
    // has not started yet, or has ended.
    [[nodiscard]] bool cancel(RunId id, CancelKind kind) const;
    // Returns true once cancel() has been called for the run, until the run is finalized.
    [[nodiscard]] bool is_cancelled(RunId id) const { return fs::exists(cancel_file(id)); }
    // Returns nothing while the run is running. Throws if there is no such run.
    [[nodiscard]] std::optional<LocalRecord> read(RunId id) const;

    [[nodiscard]] fs::path folder(RunId id) const { return m_root / std::to_string(id); }
    [[nodiscard]] fs::path work_folder(RunId id) const { return folder(id) / "work"; }
    [[nodiscard]] fs::path pid_file(RunId id) const { return work_folder(id) / "runner.pid"; }
    // The runner adds a byte to this file for each second that other jobs hold it up.
    [[nodiscard]] fs::path wait_file(RunId id) const { return work_folder(id) / "waited"; }
    [[nodiscard]] fs::path zip_path(RunId id, std::string_view artifact_name) const;

private:
    [[nodiscard]] fs::path cancel_file(RunId id) const { return work_folder(id) / "cancelled"; }
    [[nodiscard]] std::vector<RunId> ids_newest_first() const;
    [[nodiscard]] Descriptor lock_root() const;
    void prune(RunId spared) const;

    fs::path m_root;
    LocalRetention m_retention;
};

}  // namespace kernelpad
