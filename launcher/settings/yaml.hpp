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
    // "task.yml:12"
    std::string place;
    // In a map, the member's own key; in a list, the list's.
    std::string key;
    // A scalar as written, and whether it was plain, so that its look decides its type.
    std::string spelling;
    bool is_plain = true;
    // In written order. A repeated key has its first position and its last value.
    std::vector<YamlNode> children;
    // Where its map had this key before, if it did.
    std::string replaced_place;

    [[nodiscard]] bool is_null() const;
    [[nodiscard]] json::value to_json() const;

    // Any scalar but null, as written: `arch: 090` is "090".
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
    // A warning for each key, at any depth, that replaces an earlier one; up to 20.
    [[nodiscard]] std::vector<std::string> repeated_keys() const;

    [[nodiscard]] Error error(std::string_view problem, std::string hint = {}) const;

    // Runs `action`, putting this node's place before the message of any Error from it.
    template <typename Action>
    decltype(auto) blame(Action action) const {
        try {
            return action();
        } catch (const Error& caught) {
            throw caught.within(place);
        }
    }
};

// Takes up to 4 MiB, 200,000 values and 32 levels, aliases expanded.
[[nodiscard]] YamlNode load_yaml(const fs::path& path);

}  // namespace kernelpad
