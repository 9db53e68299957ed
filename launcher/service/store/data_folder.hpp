#pragma once

#include <cstdint>
#include <string>

#include "common/base/files.hpp"

namespace kernelpad::service {

// The folder of --data. It is locked against other services for as long as this object lives.
class DataFolder {
public:
    // Creates the folder, readable only by its owner. Throws bad input if that fails, or if another service holds it.
    explicit DataFolder(const fs::path& path);

    [[nodiscard]] fs::path database() const { return m_path / "kernelpad.db"; }
    [[nodiscard]] fs::path shares() const { return m_path / "shares"; }
    [[nodiscard]] static fs::path runs_in(const fs::path& data) { return data / "runs"; }
    // This folder is emptied at each start.
    [[nodiscard]] fs::path scratch() const { return m_path / "scratch"; }

    // The token is made on first use and then kept, so that clients keep working after a restart.
    [[nodiscard]] std::string generated_token() const;

    [[nodiscard]] std::uint64_t free_bytes() const;
    // Throws StoreFull if writing `bytes` would use the room that is reserved for the results of accepted jobs.
    void require_room(std::uint64_t bytes) const;

    // Records a cancellation that the database has no room for. The note is an empty file, which fits on most full
    // disks. Throws StoreFull if it does not.
    void note_cancel(const std::string& job_id) const;
    [[nodiscard]] bool has_cancel_note(const std::string& job_id) const { return fs::exists(cancel_note(job_id)); }
    void remove_cancel_note(const std::string& job_id) const { remove_tree(cancel_note(job_id)); }

private:
    [[nodiscard]] fs::path cancel_note(const std::string& job_id) const { return m_path / ("cancel-" + job_id); }

    fs::path m_path;
    Descriptor m_lock;
};

// Returns 192 random bits, for a link or a credential.
[[nodiscard]] std::string new_token();

// Returns once the file or folder has reached the disk.
void sync_to_disk(const fs::path& path);

}  // namespace kernelpad::service
