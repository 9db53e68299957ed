#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "runner/toolchain/inputs.hpp"

namespace kernelpad {

// What a compiler printed. It is kept with the object, so that a cached build reads like a fresh one.
struct CompilerOutput {
    std::string out;
    std::string err;
};

struct CacheHit {
    CompilerOutput output;
    Inputs inputs;
};

// Object files by the hash of what went into them. An entry is one file, renamed into place, so jobs share
// the folder without locks. One that is damaged or cannot be read is a miss.
class ObjectCache {
public:
    // Relative inputs are taken from `task_folder`.
    ObjectCache(fs::path folder, std::uint64_t limit_bytes, fs::path task_folder,
                FileComparison comparison = FileComparison::content);

    // Writes `object` if there is an entry for the key and all its inputs are unchanged.
    [[nodiscard]] std::optional<CacheHit> fetch(const std::string& key, const fs::path& object) const;

    // Stores the object, and removes the entries used longest ago until the rest fit the limit. Throws if it cannot
    // write.
    void store(const std::string& key, const fs::path& object, const Inputs& inputs,
               const CompilerOutput& output) const;

    // These two are for files that are too large to hold in memory, such as a precompiled header. `object` may become a
    // hard link to the cache's file, so nothing may write to it.
    [[nodiscard]] std::optional<CacheHit> fetch_large(const std::string& key, const fs::path& object) const;
    void store_large(const std::string& key, const fs::path& object, const Inputs& inputs) const;

    // No one object may push out most of the others.
    [[nodiscard]] bool admits(std::uint64_t bytes) const { return bytes < m_limit_bytes / 2; }

    // A note is a small file that counts towards the limit and is evicted as an entry is. Both functions may throw.
    [[nodiscard]] std::string read_note(const std::string& name) const;
    void write_note(const std::string& name, std::string_view text) const;

private:
    struct Entry {
        CacheHit hit;
        std::string object;
    };

    [[nodiscard]] std::optional<Entry> read_entry(const std::string& key) const;
    void write_entry(const std::string& key, const Entry& entry) const;
    void create_folder() const;
    void evict() const;

    fs::path m_folder;
    std::uint64_t m_limit_bytes;
    std::unique_ptr<InputStates> m_states;
};

}  // namespace kernelpad
