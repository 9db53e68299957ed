#pragma once

#include <string>
#include <string_view>

namespace kernelpad {

// The git commit of the code that a job measures. An empty member is unknown.
struct Commit {
    std::string sha;
    std::string branch;
    // This has the form owner/name.
    std::string repo;
    // This is true if the working tree had changes that the commit lacks.
    bool is_dirty = false;

    bool operator==(const Commit&) const = default;
};

class Keys;
void declare(Keys& keys, Commit& commit);

// Accepts a full or abbreviated hash in lower case.
[[nodiscard]] inline bool is_commit_hash(std::string_view text) {
    return text.size() >= 7 && text.size() <= 64 && text.find_first_not_of("0123456789abcdef") == text.npos;
}

}  // namespace kernelpad
