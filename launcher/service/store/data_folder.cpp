#include "launcher/service/store/data_folder.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/encoding.hpp"
#include "common/text/text.hpp"
#include "launcher/service/store/store.hpp"

namespace kernelpad::service {
namespace {

constexpr std::uint64_t k_most_reserved_bytes = 256 * k_mib;

// The folder may be the operator's, and open to others. SQLite gives its other files the mode of the database.
Descriptor open_private_file(const fs::path& path) {
    Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
    if (!file) {
        throw os_failure(fmt::format("write {}", path.string()), ErrorKind::bad_input);
    }
    return file;
}

void create_private_folder(const fs::path& path) {
    std::error_code error;
    if (fs::create_directories(path, error)) {
        fs::permissions(path, fs::perms::owner_all, error);
    }
    if (error) {
        throw bad_input(fmt::format("cannot create the folder {}: {}", path.string(), error.message()));
    }
}

}  // namespace

DataFolder::DataFolder(const fs::path& path) : m_path(fs::absolute(path)) {
    create_private_folder(m_path);
    m_lock = open_private_file(m_path / "lock");
    if (flock(m_lock.get(), LOCK_EX | LOCK_NB) != 0) {
        throw bad_input(fmt::format("another kernelpad serve is already using {}", m_path.string()),
                        "stop it, or give --data another folder");
    }
    // The service clears out of these folders whatever its database does not list, so they must not hold others' files.
    for (const fs::path& folder : {shares(), runs_in(m_path), scratch()}) {
        if (!fs::exists(database()) && fs::exists(folder) && !fs::is_empty(folder)) {
            throw bad_input(fmt::format("{} is not empty, and there is no database beside it", folder.string()),
                            "give --data a folder of its own, or put kernelpad.db back");
        }
    }
    open_private_file(database());
    remove_tree(scratch());
    create_private_folder(scratch());
    create_private_folder(shares());
    create_private_folder(runs_in(m_path));
    sync_to_disk(m_path);
}

std::string DataFolder::generated_token() const {
    const fs::path path = m_path / "api-token";
    const Descriptor file = open_private_file(path);
    std::string token(trim(read_file(path, k_kib)));
    if (token.empty()) {
        token = new_token();
        write_all(file.get(), token + "\n", path.native());
    }
    return token;
}

std::uint64_t DataFolder::free_bytes() const {
    return fs::space(m_path).available;
}

void DataFolder::require_room(std::uint64_t bytes) const {
    const fs::space_info space = fs::space(m_path);
    if (space.available < bytes + std::min<std::uint64_t>(k_most_reserved_bytes, space.capacity / 10)) {
        throw StoreFull(fmt::format("the service's disk is full: {} are free", format_bytes(space.available)));
    }
}

void DataFolder::note_cancel(const std::string& job_id) const {
    try {
        open_private_file(cancel_note(job_id));
        sync_to_disk(m_path);
    } catch (const Error&) {
        throw StoreFull("the service's disk is full, so the cancellation would not outlast a restart");
    }
}

std::string new_token() {
    return hex_encode(random_bytes(24));
}

void sync_to_disk(const fs::path& path) {
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file || fsync(file.get()) != 0) {
        throw os_failure(fmt::format("write {}", path.string()));
    }
}

}  // namespace kernelpad::service
