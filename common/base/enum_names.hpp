#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/error.hpp"

namespace kernelpad {

// Specialise with `static constexpr std::array names`, in the order of the enumerators,
// and `static constexpr std::string_view noun` for messages.
template <typename Enum>
struct EnumNames;

// Collects the `names` of an enum from a table that has a row for each enumerator.
template <typename Row, std::size_t Size>
[[nodiscard]] constexpr std::array<const char*, Size> names_in(const std::array<Row, Size>& table) {
    std::array<const char*, Size> names{};
    for (std::size_t i = 0; i < Size; ++i) {
        names.at(i) = table.at(i).name;
    }
    return names;
}

// Call this after a `switch` in place of a default, so that the compiler points at the switch when its enum grows.
[[noreturn]] inline void unreachable() {
    throw std::logic_error("an enum has a value that none of its names stands for");
}

template <typename Enum>
[[nodiscard]] constexpr std::string_view name_of(Enum value) {
    return EnumNames<Enum>::names.at(static_cast<std::size_t>(value));
}

template <typename Enum>
[[nodiscard]] constexpr std::optional<Enum> find_enum(std::string_view name) {
    for (std::size_t i = 0; i < EnumNames<Enum>::names.size(); ++i) {
        if (name == EnumNames<Enum>::names.at(i)) {
            return static_cast<Enum>(i);
        }
    }
    return std::nullopt;
}

// Lists the names as "a, b, c".
template <typename Enum>
[[nodiscard]] std::string enum_choices() {
    std::string choices;
    for (const std::string_view name : EnumNames<Enum>::names) {
        choices.append(choices.empty() ? "" : ", ").append(name);
    }
    return choices;
}

// Throws bad input that lists the choices.
template <typename Enum>
[[nodiscard]] Enum parse_enum(std::string_view name) {
    if (const std::optional<Enum> value = find_enum<Enum>(name)) {
        return *value;
    }
    throw bad_input("unknown " + std::string(EnumNames<Enum>::noun) + " '" + std::string(name) + "'",
                    "use one of: " + enum_choices<Enum>());
}

}  // namespace kernelpad
