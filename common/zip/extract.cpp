#include <algorithm>
#include <atomic>
#include <future>
#include <thread>

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "common/base/error.hpp"
#include "common/text/text.hpp"
#include "common/zip/archive.hpp"

namespace kernelpad {
namespace {

constexpr std::uint64_t k_most_unpacking_threads = 4;
// Each thread holds its own copy of the zip's directory, which pays only if the files are this large on average.
constexpr std::uint64_t k_least_mean_bytes_for_threads = 256 * k_kib;

// Returns where an entry goes under `folder`. Throws if it may not be written.
fs::path destination_of(const Archive::Entry& entry, const fs::path& folder) {
    const auto refusal = [&](std::string_view reason) {
        return failure(fmt::format("refusing to unpack the zip: its entry '{}' {}", entry.name, reason));
    };
    if (entry.kind == Archive::Entry::Kind::symlink) {
        throw refusal("is a symbolic link");
    }
    std::string_view name = entry.name;
    while (name.starts_with("./")) {
        name.remove_prefix(2);
    }
    if (entry.kind == Archive::Entry::Kind::folder && name != "/") {
        if (name.empty()) {
            return folder;
        }
        name.remove_suffix(1);
    }
    if (const std::optional<std::string_view> reason = unsafe_path_reason(name)) {
        throw refusal(*reason);
    }

    fs::path path = folder;
    for (const std::string_view part : split(name, '/')) {
        path /= part;
        if (std::error_code ignored; fs::is_symlink(path, ignored)) {
            throw refusal(fmt::format("would be written through the symbolic link {}", path.string()));
        }
    }
    return path;
}

void move_file(const fs::path& from, const fs::path& to) {
    create_folders(to.parent_path());
    std::error_code code;
    fs::rename(from, to, code);
    if (code == std::errc::cross_device_link) {
        fs::copy_file(from, to, fs::copy_options::overwrite_existing, code);
    }
    if (code) {
        throw failure(fmt::format("cannot write {}: {}", to.string(), code.message()));
    }
}

// Unpacks a zip's files into a staging folder. Several threads may call unpack_from() at once, each with an Archive of
// its own.
class StagedFiles {
public:
    // The staging folder is inside the destination, so that placing a file is only a rename.
    StagedFiles(const fs::path& folder, std::uint64_t total_bytes, const ExtractProgress& on_progress)
        : m_folder(folder), m_staging(folder), m_total_bytes(total_bytes), m_on_progress(on_progress) {}

    // Takes one entry after another until none is left. After a failure, no thread begins another entry.
    void unpack_from(Archive& archive) {
        const std::vector<Archive::Entry>& entries = archive.entries();
        try {
            for (std::size_t index = m_next++; index < entries.size(); index = m_next++) {
                if (entries[index].kind != Archive::Entry::Kind::folder) {
                    unpack(archive, entries[index]);
                }
            }
        } catch (...) {
            m_next = entries.size();
            throw;
        }
    }

    [[nodiscard]] fs::path path_of(const Archive::Entry& entry) const {
        return m_staging.path() / std::to_string(entry.index);
    }

private:
    void unpack(Archive& archive, const Archive::Entry& entry) {
        const std::string name = m_folder / entry.name;
        Descriptor file(open(path_of(entry).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
        if (!file) {
            throw os_failure("write " + name);
        }
        archive.stream(entry, [&](std::string_view chunk) {
            write_all(file.get(), chunk, name);
            m_on_progress(m_done_bytes += chunk.size(), m_total_bytes);
        });
        if (close(file.release()) != 0) {
            throw os_failure("write " + name);
        }
    }

    fs::path m_folder;
    TempDir m_staging;
    std::uint64_t m_total_bytes;
    const ExtractProgress& m_on_progress;
    std::atomic<std::size_t> m_next = 0;
    std::atomic<std::uint64_t> m_done_bytes = 0;
};

std::uint64_t unpacking_threads(std::uint64_t entries, std::uint64_t total_bytes) {
    const std::uint64_t cores = std::thread::hardware_concurrency();
    return total_bytes < entries * k_least_mean_bytes_for_threads
               ? 1
               : std::min({entries, cores, k_most_unpacking_threads});
}

}  // namespace

void Archive::extract_to(const fs::path& folder, const ExtractProgress& on_progress) {
    const std::uint64_t limit = limits().unpacked_bytes;
    std::uint64_t total = 0;
    for (const Entry& entry : entries()) {
        destination_of(entry, folder);
        // Each size is clamped, so that absurd sizes cannot wrap the sum.
        total += std::min(entry.size, limit + 1);
        if (total > limit) {
            throw failure(fmt::format("the zip unpacks to more than the limit of {}", format_bytes(limit)));
        }
    }

    StagedFiles staged(folder, total, on_progress);
    std::vector<std::future<void>> other_threads;
    for (std::uint64_t count = 1; count < unpacking_threads(entries().size(), total); ++count) {
        other_threads.push_back(std::async(std::launch::async, [&] {
            Archive own = reopen();
            staged.unpack_from(own);
        }));
    }
    staged.unpack_from(*this);
    for (std::future<void>& thread : other_threads) {
        thread.get();
    }

    for (const Entry& entry : entries()) {
        const fs::path path = destination_of(entry, folder);
        if (entry.kind == Entry::Kind::folder) {
            create_folders(path);
        } else {
            move_file(staged.path_of(entry), path);
        }
    }
}

}  // namespace kernelpad
