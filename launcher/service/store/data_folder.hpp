#pragma once

#include <cstdint>
#include <string>

#include "common/base/files.hpp"

namespace kernelpad::service {

// The folder of --data, held against every other server for as long as this lives.
class DataFolder {
public:
    // Creates it, for its owner alone. Throws bad input if it cannot, or if another server holds it.
    explicit DataFolder(const fs::path& path);

    [[nodiscard]] fs::path database() const { return m_path / "kernelpad.db"; }
    [[nodiscard]] fs::path shares() const { return m_path / "shares"; }
    [[nodiscard]] static fs::path runs_in(const fs::path& data) { return data / "runs"; }
    // Emptied at each start.
    [[nodiscard]] fs::path scratch() const { return m_path / "scratch"; }

    // Made on first use and then kept, so that clients ride out a restart.
    [[nodiscard]] std::string generated_token() const;

    [[nodiscard]] std::uint64_t free_bytes() const;
    // Throws StoreFull if so many bytes would eat into the room that is kept for the results of accepted jobs.
    void require_room(std::uint64_t bytes) const;

    // For a cancel that the database has no room for. The note is an empty file, which even a full disk takes.
    // Throws StoreFull if it does not.
    void note_cancel(const std::string& job_id) const;
    [[nodiscard]] bool has_cancel_note(const std::string& job_id) const { return fs::exists(cancel_note(job_id)); }
    void remove_cancel_note(const std::string& job_id) const { remove_tree(cancel_note(job_id)); }

private:
    [[nodiscard]] fs::path cancel_note(const std::string& job_id) const { return m_path / ("cancel-" + job_id); }

    fs::path m_path;
    Descriptor m_lock;
};

// For an address or a credential: 192 random bits.
[[nodiscard]] std::string new_token();

// Has a file or folder reach the disk.
void sync_to_disk(const fs::path& path);

}  // namespace kernelpad::service
