#include "common/text/spelling.hpp"

#include <array>

#include <doctest/doctest.h>

namespace kernelpad {

TEST_CASE("a slip of the keyboard finds its word, and another word finds none") {
    constexpr std::array<std::string_view, 6> known{"run", "tests", "test_timeout", "benchmarks", "seed", "py"};
    for (const auto& [typed, meant] : {std::pair{"rnu", "run"},
                                       {"test", "tests"},
                                       {"Test-Timeout", "test_timeout"},
                                       {"tests_timeouts", "test_timeout"},
                                       {"bechmark", "benchmarks"},
                                       {"PY", "py"}}) {
        CHECK(did_you_mean(typed, known) == "did you mean '" + std::string(meant) + "'?");
    }
    for (const char* other : {"", "cu", "size", "timeout", "description"}) {
        CAPTURE(other);
        CHECK_FALSE(closest_word(other, known).has_value());
    }
    CHECK(did_you_mean("size", known, "see the manual") == "see the manual");
}

}  // namespace kernelpad
