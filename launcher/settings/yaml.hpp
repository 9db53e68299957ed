#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/files.hpp"
#include "common/json/json.hpp"

namespace kernelpad {

// A YAML value as PyYAML's safe loader would give it, which remembers where it was written.
// Each accessor throws bad input that names the file, the line and the key.
struct YamlNode {
    enum class Kind { scalar, list, map };

    Kind kind = Kind::scalar;
    // The location has the form "task.yml:12".
    std::string location;
    // A member of a map has its own key here, and an item of a list has the list's.
    std::string key;
    // A scalar is kept as it was written. A plain one has no quotes, so its text decides its type.
    std::string raw_text;
    bool is_plain = true;
    // Children are in written order. A duplicate key has its first position and its last value.
    std::vector<YamlNode> children;
    // For a duplicate key, this is the location of the earlier one.
    std::string replaced_location;

    [[nodiscard]] bool is_null() const;
    [[nodiscard]] json::value to_json() const;

    // Returns any scalar but null as it was written: `arch: 090` is "090".
    [[nodiscard]] const std::string& text() const;
    [[nodiscard]] std::int64_t integer() const;
    [[nodiscard]] bool boolean() const;
    [[nodiscard]] std::vector<std::string> texts() const;
    // Null counts as empty.
    [[nodiscard]] const std::vector<YamlNode>& items() const;
    [[nodiscard]] const std::vector<YamlNode>& members() const;

    // Null counts as absent.
    [[nodiscard]] const YamlNode* find(std::string_view name) const;
    [[nodiscard]] const YamlNode& at(std::string_view name) const;
    void allow_only(std::initializer_list<std::string_view> names) const;
    // Returns a warning for each key, at any depth, that replaces an earlier one, up to 20.
    [[nodiscard]] std::vector<std::string> duplicate_key_warnings() const;

    [[nodiscard]] Error error(std::string_view problem, std::string hint = {}) const;

    // Runs `action`, putting this node's location before the message of any Error from it.
    template <typename Action>
    decltype(auto) with_location(Action action) const {
        try {
            return action();
        } catch (const Error& caught) {
            throw caught.within(location);
        }
    }
};

// Takes up to 4 MiB, 200,000 values and 32 levels, aliases expanded.
[[nodiscard]] YamlNode load_yaml(const fs::path& path);

}  // namespace kernelpad
