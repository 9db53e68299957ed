#pragma once

#include <cstdint>

#include "common/base/files.hpp"

namespace kernelpad {

// A runner carries out one job, but each variant of that job has a folder of its own. While this object lives, its
// folder counts towards the disk limit of the other variants.
class DiskShare {
public:
    explicit DiskShare(fs::path folder);
    DiskShare(const DiskShare&) = delete;
    DiskShare& operator=(const DiskShare&) = delete;
    ~DiskShare();

    // Returns the bytes in the other folders. Call it before each command that may write to this one.
    [[nodiscard]] std::uint64_t used_by_others() const;
    // A job that is built ahead has the limit to itself until its turn comes. What another job writes at the same time
    // could otherwise make either fail.
    static void set_waiting(const fs::path& folder, bool is_waiting);

private:
    fs::path m_folder;
};

}  // namespace kernelpad
