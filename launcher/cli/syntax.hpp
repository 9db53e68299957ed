#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kernelpad {

struct FlagSyntax {
    // The name includes its dashes. A flag with two spellings has two entries.
    std::string name;
    // This is empty if the flag takes no value.
    std::string value_name;
    std::string help;
};

struct ArgumentSyntax {
    std::string name;
    bool repeats = false;
};

// What the program or one of its verbs accepts, as it was declared to the parser.
struct Syntax {
    std::string name;
    std::string summary;
    std::vector<FlagSyntax> flags;
    std::vector<ArgumentSyntax> arguments;
    std::vector<Syntax> verbs;
};

// Returns the entry of that name, or null.
template <typename Entry>
[[nodiscard]] const Entry* find_named(const std::vector<Entry>& entries, std::string_view name) {
    for (const Entry& entry : entries) {
        if (entry.name == name) {
            return &entry;
        }
    }
    return nullptr;
}

}  // namespace kernelpad
