#include "runner/harness/kernelpad/compare.hpp"

#include <cstdint>
#include <limits>

#include <doctest/doctest.h>

#include "runner/harness/kernelpad/device.hpp"

namespace kernelpad::harness {
namespace {

TEST_CASE("the tolerance is absolute near zero and relative beyond") {
    const Tolerance tolerance{.relative = 0.01, .absolute = 0.5};

    CHECK_FALSE(compare(std::vector{0.5F, 1010.0F}, std::vector{0.0, 1000.0}, tolerance));
    CHECK(compare(std::vector{0.6F}, std::vector{0.0}, tolerance));
    CHECK(compare(std::vector{1011.0F}, std::vector{1000.0}, tolerance));
}

TEST_CASE("NaN matches nothing and infinity only itself") {
    const std::vector nan{std::numeric_limits<double>::quiet_NaN()};
    const std::vector infinity{std::numeric_limits<double>::infinity()};
    const Tolerance wide{.relative = 1, .absolute = 1};

    CHECK(compare(nan, nan, wide));
    CHECK(compare(std::vector{1.0}, infinity, wide));
    CHECK(compare(infinity, std::vector{1.0}, wide));
    CHECK_FALSE(compare(infinity, infinity));
}

TEST_CASE("integers are compared exactly") {
    constexpr std::int64_t large = std::int64_t{1} << 60U;
    CHECK(compare(std::vector{large + 1}, std::vector{large}));
    CHECK(compare(std::vector{-1}, std::vector{std::numeric_limits<unsigned>::max()}));
    CHECK_FALSE(compare(std::vector{'a'}, std::vector{97}));
}

TEST_CASE("a mismatch gives the count and the first few places") {
    CHECK(compare(std::vector{1, 0, 0, 0, 0}, std::vector{1, 2, 3, 4, 5}) ==
          "wrong values: 4 of 5\n[1] is 0, expected 2\n[2] is 0, expected 3\n[3] is 0, expected 4");
    CHECK(compare(std::vector{1}, std::vector{1, 2}) == "the output has 1 values, expected 2");
}

TEST_CASE("an output that was never written does not pass for zeros") {
    CHECK(compare(Buffer<float>(1).to_host(), std::vector{0.0F}) == "wrong values: 1 of 1\n[0] is nan, expected 0");
    CHECK(Buffer<int>(2).to_host() == std::vector{-1, -1});
    CHECK(Buffer<int>(std::vector{3, 4}).to_host() == std::vector{3, 4});
    CHECK(Buffer<int>(0).to_host().empty());
}

TEST_CASE_TEMPLATE("a kernel that goes one value too far is caught, whatever it writes", T, float, double, int, char) {
    const Buffer<T> input(std::vector<T>(5));
    Buffer<T> output(5);
    REQUIRE_FALSE(detail::find_overrun());

    SUBCASE("a copy") {
        output.data()[5] = input.data()[5];
    }
    SUBCASE("a sum") {
        if constexpr (std::is_floating_point_v<T>) {
            output.data()[5] += input.data()[5];
        } else {
            output.data()[5] ^= input.data()[5];
        }
    }
    SUBCASE("a shift within one Buffer") {
        output.data()[5] = output.data()[7];
    }
    CHECK(detail::find_overrun().value_or("").starts_with("the kernel wrote past the end of a Buffer"));
}

TEST_CASE("a Buffer that takes the place of a freed one has guard bytes of its own") {
    std::optional<Buffer<int>> freed(std::in_place, 1);
    const Buffer<int> input(1);
    freed.reset();
    Buffer<int> output(1);

    output.data()[1] = input.data()[1];
    CHECK(detail::find_overrun());
}

}  // namespace
}  // namespace kernelpad::harness
