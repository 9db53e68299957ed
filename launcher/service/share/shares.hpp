#pragma once

#include <map>
#include <string>

#include "launcher/service/options.hpp"
#include "launcher/service/store/data_folder.hpp"
#include "launcher/service/store/store.hpp"

namespace kernelpad::service {

// Files behind links that need no login: a folder for each token, until it expires or is withdrawn.
class Shares {
public:
    Shares(Store& store, const DataFolder& data, const Options& options);

    // Once, first. It also clears away what a crash left half done.
    Async<> load();

    // For one share.
    [[nodiscard]] std::uint64_t size_limit() const;
    // Throws StoreFull if so many more bytes would pass the quota. What is kept was promised, and never makes room.
    void require_quota(std::uint64_t bytes);
    // A folder to fill with about so many bytes. Throws StoreFull.
    [[nodiscard]] TempDir draft(std::uint64_t bytes) const;
    // Puts the draft's files behind the token, in place of any that were. They are on disk when it returns.
    Async<Share> publish(TempDir draft, std::string token, Owner owner);

    // Null if there is none, or no longer.
    [[nodiscard]] const Share* find(const std::string& token) const;
    // Closed if there is no such file, or no longer.
    [[nodiscard]] Descriptor open_file(const std::string& token, const std::string& name) const;

    // Removes the files and ends their links. False if there were none.
    Async<bool> withdraw(std::string token);
    Async<> remove_expired();

    [[nodiscard]] std::uint64_t bytes() const { return m_bytes; }
    [[nodiscard]] std::uint64_t refusals() const { return m_refusals; }

private:
    Async<> remove(std::string token);

    Store& m_store;
    const DataFolder& m_data;
    const Options& m_options;
    std::map<std::string, Share> m_shares;
    std::uint64_t m_bytes = 0;
    std::uint64_t m_refusals = 0;
    // For every change, so that the quota holds.
    Semaphore m_write_lock{1};
};

}  // namespace kernelpad::service
