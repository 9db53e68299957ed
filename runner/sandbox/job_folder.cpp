#include "runner/sandbox/job_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/crypto.hpp"
#include "common/base/error.hpp"

namespace kernelpad {
namespace {

constexpr const char* k_job_marker = "kernelpad-job.lock";

void remove_abandoned_jobs(const fs::path& parent) {
    std::error_code unreadable;
    for (const fs::path& folder : fs::directory_iterator(parent, unreadable)) {
        struct stat status{};
        if (!folder.filename().native().starts_with("kernelpad") || lstat(folder.c_str(), &status) != 0 ||
            !S_ISDIR(status.st_mode) || status.st_uid != geteuid()) {
            continue;
        }
        const Descriptor marker(open((folder / k_job_marker).c_str(), O_RDONLY | O_NOFOLLOW | O_CLOEXEC));
        if (marker && flock(marker.get(), LOCK_EX | LOCK_NB) == 0) {
            remove_tree(folder);
        }
    }
}

}  // namespace

JobFolder::JobFolder(const fs::path& parent, Name name) {
    const TempDir draft(fs::canonical(parent));
    remove_abandoned_jobs(draft.path().parent_path());

    // The marker gets its name only once it is locked, or another runner could take the folder for abandoned.
    const fs::path unnamed = draft.path() / "lock";
    m_lock = Descriptor(open(unnamed.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
    if (!m_lock || flock(m_lock.get(), LOCK_EX) != 0) {
        throw os_failure("lock " + unnamed.native());
    }
    fs::rename(unnamed, draft.path() / k_job_marker);

    for (int number = 0;; ++number) {
        const std::string suffix = name == Name::numbered ? std::to_string(number) : random_uuid().substr(0, 8);
        m_path = draft.path().parent_path() / ("kernelpad-" + suffix);
        // The name is claimed with mkdir first, since a rename would replace someone else's empty folder.
        if (mkdir(m_path.c_str(), S_IRWXU) == 0) {
            fs::rename(draft.path(), m_path);
            return;
        }
        if (errno != EEXIST) {
            throw os_failure("create " + m_path.native());
        }
    }
}

}  // namespace kernelpad
