#pragma once

#include <map>
#include <string>

#include "launcher/service/options.hpp"
#include "launcher/service/store/data_folder.hpp"
#include "launcher/service/store/store.hpp"

namespace kernelpad::service {

// Keeps the files behind links that need no login. A share is one folder, named by a secret token, and stays until it
// expires or is withdrawn.
class Shares {
public:
    Shares(Store& store, const DataFolder& data, const Options& options);

    // Call this once, before anything else. It also clears away what a crash left half done.
    Async<> load();

    // Returns the most bytes that one share may have.
    [[nodiscard]] std::uint64_t size_limit() const;
    // Throws StoreFull if so many more bytes would pass the quota. Existing shares are never deleted to make room,
    // since their links were promised to last.
    void require_quota(std::uint64_t bytes);
    // Returns a temporary folder for about that many bytes, to be filled and then published. Throws StoreFull.
    [[nodiscard]] TempDir draft(std::uint64_t bytes) const;
    // Puts the draft's files behind the token, in place of any that were. They are on disk when it returns.
    Async<Share> publish(TempDir draft, std::string token, Owner owner);

    // Returns null if there is no such share, or if it has expired.
    [[nodiscard]] const Share* find(const std::string& token) const;
    // Returns a closed descriptor if there is no such file, or if its share has expired.
    [[nodiscard]] Descriptor open_file(const std::string& token, const std::string& name) const;

    // Removes the files and ends their links. Returns false if there were none.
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
    // Every change holds this lock, so that two uploads cannot both take the last of the quota.
    Semaphore m_write_lock{1};
};

}  // namespace kernelpad::service
