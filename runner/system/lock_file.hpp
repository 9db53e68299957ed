#pragma once

#include <cstdint>

#include "common/base/files.hpp"

namespace kernelpad {

// An empty file through which threads and processes coordinate, also those of several users or containers. The kernel
// drops its locks when their owner dies, so a crash leaves nothing to clean up.
//
// A mark is a shared lock on one byte, which others can see. Use a file either for marks or for try_lock(), because NFS
// does not keep the two kinds of lock apart.
class LockFile {
public:
    // If the file cannot be opened, try_lock() always succeeds and no mark is ever seen.
    explicit LockFile(const fs::path& path);
    LockFile(const LockFile&) = delete;
    LockFile& operator=(const LockFile&) = delete;
    ~LockFile();

    [[nodiscard]] bool is_open() const { return static_cast<bool>(m_file); }

    // Returns false if another LockFile has the lock.
    [[nodiscard]] bool try_lock() const;

    void set_mark(std::int64_t byte) const;
    void clear_marks() const;
    // Returns whether another LockFile has a mark on one of these bytes. `count` must be positive.
    [[nodiscard]] bool has_other_marks(std::int64_t first, std::int64_t count) const;

private:
    Descriptor m_file;
};

}  // namespace kernelpad
