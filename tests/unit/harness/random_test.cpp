#include "runner/harness/kernelpad/random.hpp"

#include <limits>
#include <set>

#include <doctest/doctest.h>

#include "runner/harness/kernelpad/statistics.hpp"

namespace kernelpad::harness {
namespace {

Samples summary_of(const std::vector<double>& values) {
    Samples samples;
    for (const double value : values) {
        samples.add(value);
    }
    return samples;
}

TEST_CASE("the generator is SplitMix64") {
    Random random(0);
    CHECK(random.bits() == 0xE220A8397B1DCDAF);
    CHECK(random.bits() == 0x6E789E6AA1B965F4);
}

TEST_CASE("no two choices of job seed, case seed and iteration share their numbers") {
    std::set<std::uint64_t> seen;
    for (std::uint64_t choice = 0; choice < 1000; ++choice) {
        Random random = Random(choice / 100).fork(choice / 10 % 10).fork(choice % 10);
        seen.insert({random.bits(), random.bits()});
    }
    CHECK(seen.size() == 2000);
}

TEST_CASE("the distributions have the moments asked for") {
    Random random(1);

    const Samples uniform = summary_of(random.uniform<double>(20000, -2, 4));
    CHECK(uniform.best() >= -2);
    CHECK(uniform.worst() < 4);
    CHECK(uniform.mean() == doctest::Approx(1).epsilon(0.03));

    const Samples normal = summary_of(random.normal<double>(20000, 10, 3));
    CHECK(normal.mean() == doctest::Approx(10).epsilon(0.01));
    CHECK(normal.deviation() == doctest::Approx(3).epsilon(0.02));
}

TEST_CASE("integers include both ends, however far apart") {
    using Limits = std::numeric_limits<std::int64_t>;
    Random random(2);

    const std::vector<int> few = random.integers(200, -1, 1);
    CHECK(std::set(few.begin(), few.end()) == std::set{-1, 0, 1});

    const auto any = random.integers<std::int64_t>(200, Limits::min(), Limits::max());
    CHECK(std::set(any.begin(), any.end()).size() == 200);
}

}  // namespace
}  // namespace kernelpad::harness
