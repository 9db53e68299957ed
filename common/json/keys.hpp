#pragma once

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "common/base/clock.hpp"
#include "common/base/enum_names.hpp"
#include "common/json/fields.hpp"

// A struct's JSON keys are declared once, in a function that serves for reading and for writing:
//
//     void declare(Keys& keys, Kernel& kernel) {
//         keys.require("name", kernel.name);
//         keys.add("calls", kernel.calls);
//     }
namespace kernelpad {

// Converts a member to and from JSON. read() is called only for a key that is present and not null.
template <typename T>
struct Codec;

class Keys {
public:
    // The first constructor makes a writer, and the second a reader.
    Keys() = default;
    explicit Keys(const Fields& source) : m_source(&source) {}

    // A key that is absent or null leaves the member as it is.
    template <typename T>
    void add(std::string_view key, T& member, bool is_written = true) {
        m_names.push_back(key);
        if (m_source == nullptr && is_written) {
            m_written[key] = Codec<T>::write(member);
        } else if (m_source != nullptr && m_source->raw(key) != nullptr) {
            member = Codec<T>::read(*m_source, key);
        }
    }

    template <typename T>
    void require(std::string_view key, T& member) {
        add(key, member);
        if (lacks(key)) {
            throw m_source->error(key, "is missing");
        }
    }

    // The key is written only if the member differs from `unset`.
    template <typename T>
    void add_if_set(std::string_view key, T& member, const T& unset = {}) {
        add(key, member, member != unset);
    }

    // `others` holds all keys that were not declared before this call.
    void add_others(json::object& others) {
        for (const auto& [key, value] : m_source != nullptr ? m_source->members() : others) {
            if (std::ranges::count(m_names, std::string_view(key)) == 0) {
                (m_source != nullptr ? others : m_written).emplace(key, value);
            }
        }
    }

    // Tells whether an object is being read that gives no value for the key.
    [[nodiscard]] bool lacks(std::string_view key) const {
        return m_source != nullptr && m_source->raw(key) == nullptr;
    }
    // Returns the keys declared so far, in order. After a read has thrown, the last one is the key that failed.
    [[nodiscard]] const std::vector<std::string_view>& names() const { return m_names; }
    [[nodiscard]] json::object written() && { return std::move(m_written); }

private:
    const Fields* m_source = nullptr;
    std::vector<std::string_view> m_names;
    json::object m_written;
};

template <typename T>
[[nodiscard]] T read_keys(const Fields& source, T object = {}) {
    Keys keys(source);
    declare(keys, object);
    return object;
}

template <typename T>
[[nodiscard]] json::object write_keys(const T& object) {
    Keys keys;
    // Writing changes no member, and one signature spares each declare() a template.
    declare(keys, const_cast<T&>(object));
    return std::move(keys).written();
}

template <typename T>
struct Codec {
    static json::value write(const T& value) {
        if constexpr (std::is_enum_v<T>) {
            return json::string(name_of(value));
        } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
            return json::value(value);
        } else {
            return write_keys(value);
        }
    }

    static T read(const Fields& fields, std::string_view key) {
        if constexpr (std::is_enum_v<T>) {
            const std::string name = fields.text(key);
            const std::optional<T> value = find_enum<T>(name);
            return value ? *value
                         : throw fields.error(key,
                                              "is the unknown " + std::string(EnumNames<T>::noun) + " '" + name + "'",
                                              "use one of: " + enum_choices<T>());
        } else if constexpr (std::is_same_v<T, int>) {
            return static_cast<int>(fields.get<std::int64_t>(key));
        } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
            return fields.get<T>(key);
        } else {
            return read_keys<T>(fields.object(key));
        }
    }
};

template <typename T>
struct Codec<std::optional<T>> {
    static json::value write(const std::optional<T>& value) { return value ? Codec<T>::write(*value) : json::value(); }
    static T read(const Fields& fields, std::string_view key) { return Codec<T>::read(fields, key); }
};

template <typename T>
struct Codec<std::vector<T>> {
    static json::value write(const std::vector<T>& items) { return json_array(items, Codec<T>::write); }

    static std::vector<T> read(const Fields& fields, std::string_view key) {
        if constexpr (std::is_same_v<T, std::string> || std::is_arithmetic_v<T>) {
            return fields.get<std::vector<T>>(key);
        } else {
            std::vector<T> items;
            for (const Fields& item : fields.objects(key)) {
                items.push_back(read_keys<T>(item));
            }
            return items;
        }
    }
};

// A plain JSON object keeps whatever keys it has.
inline void declare(Keys& keys, json::object& object) {
    keys.add_others(object);
}

template <>
struct Codec<json::value> {
    static json::value write(const json::value& value) { return value; }
    static json::value read(const Fields& fields, std::string_view key) { return *fields.raw(key); }
};

template <>
struct Codec<std::chrono::seconds> {
    static json::value write(std::chrono::seconds time) { return time.count(); }
    static std::chrono::seconds read(const Fields& fields, std::string_view key) {
        return std::chrono::seconds(fields.get<std::int64_t>(key));
    }
};

template <>
struct Codec<WallTime> {
    static json::value write(WallTime time) { return json::string(format_precise_time(time)); }
    static WallTime read(const Fields& fields, std::string_view key) {
        const std::optional<WallTime> time = parse_time(fields.text(key));
        return time ? *time : throw fields.error(key, "must be a time in ISO 8601");
    }
};

// Optional times come from GitHub, which gives whole seconds. A time that cannot be parsed counts as absent.
template <>
struct Codec<std::optional<WallTime>> {
    static json::value write(std::optional<WallTime> time) {
        return time ? json::value(format_time(*time)) : json::value();
    }
    static std::optional<WallTime> read(const Fields& fields, std::string_view key) {
        return parse_time(fields.text(key));
    }
};

}  // namespace kernelpad
