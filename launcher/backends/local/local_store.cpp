#include "launcher/backends/local/local_store.hpp"

#include <algorithm>
#include <csignal>
#include <fstream>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include "common/json/keys.hpp"
#include "common/text/text.hpp"
#include "common/zip/writer.hpp"
#include "launcher/artifacts/artifact_index.hpp"
#include "launcher/artifacts/spool.hpp"

namespace kernelpad {
namespace {

constexpr const char* k_local_record_file = "run.json";

// Returns a closed descriptor if the folder is gone, or if LOCK_NB was given and another process holds the lock.
Descriptor lock_folder(const fs::path& folder, int operation) {
    Descriptor lock(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (lock && flock(lock.get(), operation) != 0) {
        lock.close();
    }
    return lock;
}

Artifact describe_zip(const fs::path& zip, std::string_view name, std::uint64_t id) {
    const std::unique_ptr<ByteSource> source = file_source(zip);
    Sha256 hash;
    copy_bytes(*source, 0, source->size(), [&hash](std::string_view bytes) { hash.update(bytes); });
    return {.name = std::string(name),
            .id = id,
            .size_in_bytes = source->size(),
            .digest = "sha256:" + hash.hex(),
            .created_at = wall_now(),
            .archive_download_url = file_url(zip),
            .public_download_url = file_url(zip)};
}

std::uint64_t bytes_under(const fs::path& folder) {
    std::uint64_t total = 0;
    std::error_code error;
    for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
        std::error_code not_a_file;
        const std::uintmax_t size = entry->file_size(not_a_file);
        total += not_a_file ? 0 : size;
    }
    return total;
}

}  // namespace

static void declare(Keys& keys, LocalRecord& record) {
    keys.add("conclusion", record.conclusion);
    keys.require("log_tail", record.log_tail);
    keys.add("artifacts", record.artifacts);
}

LocalStore::LocalStore(const fs::path& root, LocalRetention retention)
    : m_root(fs::absolute(root).lexically_normal()), m_retention(retention) {}

LocalStore::Claim LocalStore::claim() const {
    const Descriptor root_lock = lock_root();
    const std::vector<RunId> ids = ids_newest_first();
    const RunId least = m_retention.has_ids_from_clock ? wall_now().time_since_epoch() / Millis(1) : 1;
    const RunId id = std::max(least, ids.empty() ? 0 : ids.front() + 1);
    create_folders(work_folder(id));
    return {.id = id, .lock = lock_folder(folder(id), LOCK_EX)};
}

void LocalStore::finalize(RunId id, LocalRecord record) const {
    const auto add = [&](std::string_view name, const std::vector<ZipMember>& members) {
        if (!members.empty()) {
            write_zip(zip_path(id, name), members);
            record.artifacts.push_back(describe_zip(zip_path(id, name), name, record.artifacts.size() + 1));
        }
    };
    const fs::path result = work_folder(id) / k_result_member;
    for (const auto& [name, written] :
         {std::pair{k_profile_artifact, "profile_data"}, {k_build_artifact, "build_output"}}) {
        if (fs::is_directory(work_folder(id) / written)) {
            add(name, members_under(work_folder(id) / written));
        }
    }
    if (fs::is_regular_file(result)) {
        add(k_result_artifact, {{.name = std::string(k_result_member), .source = result}});
    }
    write_file(folder(id) / k_local_record_file, write_json(write_keys(record), JsonStyle::pretty));
    remove_tree(work_folder(id));
    prune(id);
}

bool LocalStore::recover(RunId id) const {
    const fs::path record = folder(id) / k_local_record_file;
    if (!fs::exists(record) && fs::exists(work_folder(id) / k_result_member)) {
        const Descriptor lock = lock_folder(folder(id), LOCK_EX);
        finalize(id, {.conclusion = k_conclusion_success});
    }
    remove_tree(work_folder(id));
    return fs::exists(record);
}

void LocalStore::remove(RunId id) const {
    const Descriptor root_lock = lock_root();
    if (!is_running(id)) {
        remove_tree(folder(id));
    }
}

void LocalStore::expire(WallTime time) const {
    const Descriptor root_lock = lock_root();
    for (const RunId id : ids_newest_first()) {
        if (!is_running(id) && std::chrono::file_clock::to_sys(fs::last_write_time(folder(id))) < time) {
            remove_tree(folder(id));
        }
    }
}

std::optional<LocalRecord> LocalStore::read(RunId id) const {
    if (!fs::is_directory(folder(id))) {
        throw Declined(Declined::Reason::gone,
                       bad_input(fmt::format("there is no local run {} in {}", id, m_root.native()),
                                 fmt::format("only the newest {} runs, up to {}, are kept", m_retention.runs,
                                             format_bytes(m_retention.bytes))));
    }
    // The lock is checked before the record, since the record is written before the lock is released.
    const bool was_running = is_running(id);
    if (const fs::path file = folder(id) / k_local_record_file; fs::exists(file)) {
        const json::value document = parse_json(read_file(file, k_mib), file.native());
        return read_keys<LocalRecord>(Fields(document, file));
    }
    if (was_running) {
        return std::nullopt;
    }
    return LocalRecord{.conclusion = is_cancelled(id) ? k_conclusion_cancelled : k_conclusion_failure,
                       .log_tail = {"the kernelpad that started the run did not see it end"}};
}

fs::path LocalStore::zip_path(RunId id, std::string_view artifact_name) const {
    return folder(id) / fmt::format("{}.zip", artifact_name);
}

std::vector<RunId> LocalStore::ids_newest_first() const {
    std::vector<RunId> ids;
    for (const fs::directory_entry& entry : fs::directory_iterator(m_root)) {
        if (const std::optional<RunId> id = parse_number<RunId>(entry.path().filename().native())) {
            ids.push_back(*id);
        }
    }
    std::ranges::sort(ids, std::greater());
    return ids;
}

bool LocalStore::is_running(RunId id) const {
    return fs::exists(folder(id)) && !lock_folder(folder(id), LOCK_SH | LOCK_NB);
}

bool LocalStore::cancel(RunId id, CancelKind kind) const {
    // The file is removed when the runner ends. If its launcher has died, the lock shows that the runner has not.
    pid_t runner = 0;
    std::ifstream(pid_file(id)) >> runner;
    if (runner <= 1 || !is_running(id)) {
        return false;
    }
    // The mark is only for the run's conclusion, so a full disk must not keep the runner from being stopped.
    std::ofstream(cancel_file(id)).close();
    if (kill(-runner, kind == CancelKind::graceful ? SIGINT : SIGKILL) == 0) {
        return true;
    }
    return errno == ESRCH ? false : throw os_failure(fmt::format("stop the runner of local run {}", id));
}

Descriptor LocalStore::lock_root() const {
    std::error_code error;
    if (fs::create_directories(m_root, error)) {
        // Runs hold their users' sources.
        fs::permissions(m_root, fs::perms::owner_all, error);
    }
    if (error) {
        throw failure(fmt::format("cannot create {}: {}", m_root.native(), error.message()),
                      "set KERNELPAD_HOME to a folder that can be written");
    }
    return lock_folder(m_root, LOCK_EX);
}

void LocalStore::prune(RunId spared) const {
    const Descriptor root_lock = lock_root();
    std::size_t runs = 0;
    std::uint64_t bytes = 0;
    for (const RunId id : ids_newest_first()) {
        ++runs;
        if (id != spared && is_running(id)) {
            continue;
        }
        bytes += bytes_under(folder(id));
        // The run `spared` and all later ones are kept, since their owners may be about to read them.
        if (id < spared && (runs > m_retention.runs || bytes > m_retention.bytes)) {
            remove_tree(folder(id));
        }
    }
}

}  // namespace kernelpad
