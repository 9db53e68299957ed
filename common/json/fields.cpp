#include "common/json/fields.hpp"

#include <type_traits>

#include <fmt/core.h>

namespace kernelpad {

Fields::Fields(const json::value& value, std::string path, ErrorKind kind)
    : m_object(value.if_object()), m_path(std::move(path)), m_kind(kind) {
    if (m_object == nullptr) {
        throw Error(kind, fmt::format("{} must be an object", m_path));
    }
}

template <typename T>
std::optional<T> Fields::find(std::string_view key) const {
    const json::value* value = raw(key);
    if (value == nullptr) {
        return std::nullopt;
    }
    if constexpr (std::is_same_v<T, bool>) {
        return value->is_bool() ? value->get_bool() : throw error(key, "must be true or false");
    } else if constexpr (std::is_same_v<T, std::string>) {
        return value->is_string() ? std::string(value->get_string()) : throw error(key, "must be a string");
    } else if constexpr (std::is_arithmetic_v<T>) {
        json::error_code code;
        const T number = value->to_number<T>(code);
        if (code) {
            throw error(key, std::is_floating_point_v<T> ? "must be a number"
                             : std::is_signed_v<T>       ? "must be a whole number"
                                                         : "must be a whole number, zero or more");
        }
        return number;
    } else {
        T items;
        for (const json::value& item : value->is_array() ? value->get_array() : throw error(key, "must be a list")) {
            if constexpr (std::is_same_v<T, std::vector<std::string>>) {
                items.emplace_back(item.is_string() ? item.get_string() : throw error(key, "must hold only strings"));
            } else {
                const bool is_index = item.is_uint64() || (item.is_int64() && item.get_int64() >= 0);
                items.push_back(is_index ? item.to_number<std::uint64_t>()
                                         : throw error(key, "must be a list of indices from 0"));
            }
        }
        return items;
    }
}

template std::optional<bool> Fields::find(std::string_view) const;
template std::optional<std::int64_t> Fields::find(std::string_view) const;
template std::optional<std::uint64_t> Fields::find(std::string_view) const;
template std::optional<double> Fields::find(std::string_view) const;
template std::optional<std::string> Fields::find(std::string_view) const;
template std::optional<std::vector<std::string>> Fields::find(std::string_view) const;
template std::optional<std::vector<std::uint64_t>> Fields::find(std::string_view) const;

Fields Fields::object(std::string_view key) const {
    std::optional<Fields> fields = find_object(key);
    return fields ? *std::move(fields) : throw error(key, "is missing");
}

std::optional<Fields> Fields::find_object(std::string_view key) const {
    const json::value* value = raw(key);
    if (value == nullptr) {
        return std::nullopt;
    }
    return Fields(*value, fmt::format("{}.{}", m_path, key), m_kind);
}

std::vector<Fields> Fields::objects(std::string_view key) const {
    std::vector<Fields> items;
    if (const json::value* value = raw(key)) {
        for (const json::value& item : value->is_array() ? value->get_array() : throw error(key, "must be a list")) {
            items.emplace_back(item, fmt::format("{}.{}[{}]", m_path, key, items.size()), m_kind);
        }
    }
    return items;
}

const json::value* Fields::raw(std::string_view key) const {
    const json::value* value = m_object->if_contains(key);
    return value == nullptr || value->is_null() ? nullptr : value;
}

Error Fields::error(std::string_view key, std::string_view problem, std::string hint) const {
    return {m_kind, fmt::format("{}.{} {}", m_path, key, problem), std::move(hint)};
}

}  // namespace kernelpad
