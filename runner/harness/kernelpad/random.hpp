#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <vector>

namespace kernelpad::harness {

// SplitMix64. Unlike the distributions of <random>, it gives the same inputs with every standard library.
class Random {
public:
    explicit Random(std::uint64_t seed) : m_state(seed) {}

    // A generator whose numbers are unrelated to this one's, and to those of any other key.
    [[nodiscard]] Random fork(std::uint64_t key) const { return Random(mix(mix(m_state + k_step) ^ key)); }

    std::uint64_t bits() { return mix(m_state += k_step); }

    // Returns a number that is at least 0 and less than 1.
    double unit() { return static_cast<double>(bits() >> 11U) * 0x1p-53; }

    template <typename T = float>
    [[nodiscard]] std::vector<T> uniform(std::size_t count, double low, double high) {
        return generate<T>(count, [&] { return low + (high - low) * unit(); });
    }

    template <typename T = float>
    [[nodiscard]] std::vector<T> normal(std::size_t count, double mean = 0, double deviation = 1) {
        return generate<T>(count, [&] {
            const double radius = std::sqrt(-2 * std::log(1 - unit()));
            return mean + deviation * radius * std::cos(2 * std::numbers::pi * unit());
        });
    }

    // Both `low` and `high` can be drawn.
    template <typename T = int>
    [[nodiscard]] std::vector<T> integers(std::size_t count, std::int64_t low, std::int64_t high) {
        const auto first = static_cast<std::uint64_t>(low);
        // Zero stands for all 2^64 values.
        const std::uint64_t width = static_cast<std::uint64_t>(high) - first + 1;
        return generate<T>(count,
                           [&] { return static_cast<std::int64_t>(first + (width == 0 ? bits() : bits() % width)); });
    }

private:
    static constexpr std::uint64_t k_step = 0x9E3779B97F4A7C15;

    static constexpr std::uint64_t mix(std::uint64_t value) {
        value = (value ^ (value >> 30U)) * 0xBF58476D1CE4E5B9;
        value = (value ^ (value >> 27U)) * 0x94D049BB133111EB;
        return value ^ (value >> 31U);
    }

    template <typename T, typename Draw>
    static std::vector<T> generate(std::size_t count, const Draw& draw) {
        std::vector<T> values(count);
        for (T& value : values) {
            value = static_cast<T>(draw());
        }
        return values;
    }

    std::uint64_t m_state;
};

}  // namespace kernelpad::harness
