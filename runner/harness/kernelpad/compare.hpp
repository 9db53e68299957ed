#pragma once

#include <cmath>
#include <cstddef>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "protocol.hpp"

namespace kernelpad::harness {

// Tells the submitter what is wrong with an output. It is empty if the output is right.
using Mismatch = std::optional<std::string>;

// A value passes if |actual - expected| <= absolute + relative * |expected|.
struct Tolerance {
    double relative = 0;
    double absolute = 0;
};

namespace detail {

// Exploring drops an input for which compare() sets this, since no output could pass.
inline bool& has_expected_nan() {
    thread_local bool has = false;
    return has;
}

template <typename Actual, typename Expected>
[[nodiscard]] bool is_close(Actual actual, Expected expected, Tolerance tolerance) {
    if constexpr (std::is_integral_v<Actual> && std::is_integral_v<Expected>) {
        // A double cannot tell large integers apart.
        if (tolerance.relative == 0 && tolerance.absolute == 0) {
            return std::cmp_equal(+actual, +expected);
        }
    }
    const auto got = static_cast<double>(actual);
    const auto wanted = static_cast<double>(expected);
    if (std::isinf(wanted)) {
        return got == wanted;
    }
    return std::abs(got - wanted) <= tolerance.absolute + tolerance.relative * std::abs(wanted);
}

template <typename T>
[[nodiscard]] std::string show_value(T value) {
    if constexpr (std::is_integral_v<T>) {
        return to_text(+value);
    } else if constexpr (std::is_same_v<T, double>) {
        return std::isnan(value) ? "nan" : to_text(value);
    } else {
        const auto narrow = static_cast<float>(value);
        return std::isnan(narrow) ? "nan" : to_text(narrow);
    }
}

}  // namespace detail

// NaN matches nothing, so a floating-point value that the kernel never wrote cannot pass.
template <typename Actual, typename Expected>
[[nodiscard]] Mismatch compare(const std::vector<Actual>& actual, const std::vector<Expected>& expected,
                               Tolerance tolerance = {}) {
    constexpr std::size_t max_examples = 3;
    if (actual.size() != expected.size()) {
        return "the output has " + to_text(actual.size()) + " values, expected " + to_text(expected.size());
    }
    std::size_t wrong = 0;
    std::string examples;
    for (std::size_t i = 0; i < actual.size(); ++i) {
        if (detail::is_close(actual[i], expected[i], tolerance)) {
            continue;
        }
        detail::has_expected_nan() |= std::isnan(static_cast<double>(expected[i]));
        if (++wrong <= max_examples) {
            examples += "\n[" + to_text(i) + "] is " + detail::show_value(actual[i]) + ", expected " +
                        detail::show_value(expected[i]);
        }
    }
    if (wrong == 0) {
        return std::nullopt;
    }
    return "wrong values: " + to_text(wrong) + " of " + to_text(actual.size()) + examples;
}

}  // namespace kernelpad::harness
