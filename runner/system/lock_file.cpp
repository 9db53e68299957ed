#include "runner/system/lock_file.hpp"

#include <cerrno>

#include <fcntl.h>
#include <sys/file.h>

namespace kernelpad {
namespace {

struct flock byte_range(short type, std::int64_t first, std::int64_t count) {
    return {.l_type = type, .l_whence = SEEK_SET, .l_start = first, .l_len = count};
}

}  // namespace

LockFile::LockFile(const fs::path& path) : m_file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0644)) {
    // Another user may have made the file.
    if (!m_file) {
        m_file = Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    }
}

LockFile::~LockFile() {
    // Closing the descriptor would not release the locks while a forked process has it too.
    flock(m_file.get(), LOCK_UN);
    clear_marks();
}

bool LockFile::try_lock() const {
    return flock(m_file.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

void LockFile::set_mark(std::int64_t byte) const {
    struct flock range = byte_range(F_RDLCK, byte, 1);
    fcntl(m_file.get(), F_OFD_SETLK, &range);
}

void LockFile::clear_marks() const {
    struct flock range = byte_range(F_UNLCK, 0, 0);
    fcntl(m_file.get(), F_OFD_SETLK, &range);
}

bool LockFile::has_other_marks(std::int64_t first, std::int64_t count) const {
    struct flock range = byte_range(F_WRLCK, first, count);
    return fcntl(m_file.get(), F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

}  // namespace kernelpad
