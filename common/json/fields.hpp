#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/json/json.hpp"

namespace kernelpad {

// Reads the members of a JSON object, naming the field in every error. Unknown members are ignored and
// null counts as absent. It borrows the value, which must outlive it.
//
// T is bool, std::int64_t, std::uint64_t, double, std::string, or a vector of std::string or std::uint64_t.
class Fields {
public:
    // `path` names the object in messages. Throws if `value` is no object.
    Fields(const json::value& value, std::string path, ErrorKind kind = ErrorKind::failed);
    Fields(json::value&& value, std::string path, ErrorKind kind = ErrorKind::failed) = delete;

    template <typename T>
    [[nodiscard]] std::optional<T> find(std::string_view key) const;

    template <typename T>
    [[nodiscard]] T get(std::string_view key) const {
        std::optional<T> value = find<T>(key);
        if (!value) {
            throw error(key, "is missing");
        }
        return *std::move(value);
    }

    template <typename T>
    [[nodiscard]] T get_or(std::string_view key, T fallback) const {
        return find<T>(key).value_or(std::move(fallback));
    }

    // Returns "" if the member is absent.
    [[nodiscard]] std::string text(std::string_view key) const { return get_or<std::string>(key, {}); }

    [[nodiscard]] Fields object(std::string_view key) const;
    [[nodiscard]] std::optional<Fields> find_object(std::string_view key) const;
    // Returns the objects of an array, or none if the member is absent.
    [[nodiscard]] std::vector<Fields> objects(std::string_view key) const;

    [[nodiscard]] const json::value* raw(std::string_view key) const;
    [[nodiscard]] const json::object& members() const { return *m_object; }

    // The message is "<path>.<key> <problem>".
    [[nodiscard]] Error error(std::string_view key, std::string_view problem, std::string hint = {}) const;

private:
    const json::object* m_object;
    std::string m_path;
    ErrorKind m_kind;
};

}  // namespace kernelpad
