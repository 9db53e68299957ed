#include "launcher/service/share/shares.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include "common/text/text.hpp"
#include "launcher/service/log.hpp"
#include "launcher/service/store/user_quota.hpp"

namespace kernelpad::service {
namespace {

constexpr std::uint64_t k_largest_share_bytes = k_gib;

// Returns the size of its files.
std::uint64_t sync_folder(const fs::path& folder) {
    std::uint64_t bytes = 0;
    for (const fs::directory_entry& file : fs::directory_iterator(folder)) {
        sync_to_disk(file.path());
        bytes += file.file_size();
    }
    sync_to_disk(folder);
    return bytes;
}

}  // namespace

Shares::Shares(Store& store, const DataFolder& data, const Options& options)
    : m_store(store), m_data(data), m_options(options) {}

Async<> Shares::load() {
    const std::vector<Share> shares = co_await m_store.list_shares();
    for (const Share& share : shares) {
        m_bytes += share.bytes;
        m_shares.emplace(share.token, share);
    }
    for (const fs::directory_entry& folder : fs::directory_iterator(m_data.shares())) {
        if (!m_shares.contains(folder.path().filename())) {
            log("removing a profile or trace that the database does not know of");
            remove_tree(folder.path());
        }
    }
}

std::uint64_t Shares::size_limit() const {
    return std::min(k_largest_share_bytes, m_options.quota_bytes);
}

void Shares::require_quota(std::uint64_t bytes) {
    if (m_bytes + bytes > m_options.quota_bytes) {
        ++m_refusals;
        throw StoreFull(
            fmt::format("{} more would pass the quota of {} for profiles and traces; delete some, or raise --quota-mib",
                        format_bytes(bytes), format_bytes(m_options.quota_bytes)));
    }
}

TempDir Shares::draft(std::uint64_t bytes) const {
    m_data.require_room(bytes);
    return TempDir(m_data.scratch());
}

Async<Share> Shares::publish(TempDir draft, std::string token, Owner owner) {
    Share share{.token = token, .expires_at = wall_now() + m_options.keep, .user = owner.user};
    const std::function<void()> sync = [&] { share.bytes = sync_folder(draft.path()); };
    co_await in_background(sync);
    if (share.bytes > size_limit()) {
        throw failure(
            fmt::format("it takes {}, and the limit is {}", format_bytes(share.bytes), format_bytes(size_limit())));
    }

    const Semaphore::Permit permit = co_await m_write_lock.acquire();
    if (m_shares.contains(token)) {
        co_await remove(token);
    }
    require_quota(share.bytes);
    co_await require_byte_quota(m_store, m_options, std::move(owner), share.bytes);

    const std::function<void()> move_in = [&] {
        remove_tree(m_data.shares() / token);
        fs::rename(draft.path(), m_data.shares() / token);
        sync_to_disk(m_data.shares());
    };
    co_await in_background(move_in);
    try {
        co_await m_store.add_share(share);
    } catch (const std::exception&) {
        // No quota would count files that the database does not know of.
        remove_tree(m_data.shares() / token);
        throw;
    }
    m_bytes += share.bytes;
    m_shares.emplace(token, share);
    co_return share;
}

const Share* Shares::find(const std::string& token) const {
    const auto share = m_shares.find(token);
    return share != m_shares.end() && share->second.expires_at > wall_now() ? &share->second : nullptr;
}

Descriptor Shares::open_file(const std::string& token, const std::string& name) const {
    if (find(token) == nullptr || unsafe_path_reason(name) || contains(name, "/")) {
        return {};
    }
    return Descriptor(open((m_data.shares() / token / name).c_str(), O_RDONLY | O_CLOEXEC));
}

Async<bool> Shares::withdraw(std::string token) {
    const Semaphore::Permit permit = co_await m_write_lock.acquire();
    if (!m_shares.contains(token)) {
        co_return false;
    }
    co_await remove(token);
    co_return true;
}

Async<> Shares::remove_expired() {
    const Semaphore::Permit permit = co_await m_write_lock.acquire();
    const WallTime now = wall_now();
    for (auto next = m_shares.begin(); next != m_shares.end();) {
        const Share& share = (next++)->second;
        if (share.expires_at <= now) {
            co_await remove(share.token);
        }
    }
}

Async<> Shares::remove(std::string token) {
    // The files are removed first, because on a full disk the database needs their room.
    const std::function<void()> remove_files = [&] { remove_tree(m_data.shares() / token); };
    co_await in_background(remove_files);
    co_await m_store.remove_share(token);
    m_bytes -= m_shares.at(token).bytes;
    m_shares.erase(token);
}

}  // namespace kernelpad::service
