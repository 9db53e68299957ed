#pragma once

#include <string>
#include <string_view>

namespace kernelpad {

// Of the code that a job measures. "" means unknown.
struct Commit {
    std::string sha;
    std::string branch;
    // owner/name
    std::string repo;

    bool operator==(const Commit&) const = default;
};

class Keys;
void declare(Keys& keys, Commit& commit);

// Whole or abbreviated, in lower case.
[[nodiscard]] inline bool is_commit_hash(std::string_view text) {
    return text.size() >= 7 && text.size() <= 64 && text.find_first_not_of("0123456789abcdef") == text.npos;
}

}  // namespace kernelpad
