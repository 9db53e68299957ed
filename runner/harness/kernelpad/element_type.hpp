#pragma once

#include <cstddef>
#include <cstring>
#include <type_traits>

namespace kernelpad::harness::detail {

// Lets code that has only a Buffer's bytes change its values.
struct ElementType {
    std::size_t bytes = 0;
    bool has_fractions = false;
    // These are null unless the type converts to and from a number, as the half-precision types do.
    double (*read)(const char*) = nullptr;
    void (*write)(char*, double) = nullptr;
};

template <typename T>
[[nodiscard]] ElementType element_type_of() {
    ElementType type{sizeof(T)};
    using Number = std::conditional_t<std::is_arithmetic_v<T>, double, float>;
    if constexpr (std::is_default_constructible_v<T> && std::is_constructible_v<T, Number> &&
                  std::is_constructible_v<Number, T>) {
        type.has_fractions = !std::is_integral_v<T>;
        type.read = [](const char* bytes) {
            T value{};
            std::memcpy(static_cast<void*>(&value), bytes, sizeof value);
            return static_cast<double>(static_cast<Number>(value));
        };
        type.write = [](char* bytes, double number) {
            const auto value = static_cast<T>(static_cast<Number>(number));
            std::memcpy(bytes, static_cast<const void*>(&value), sizeof value);
        };
    }
    return type;
}

}  // namespace kernelpad::harness::detail
