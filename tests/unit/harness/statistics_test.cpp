#include "runner/harness/kernelpad/statistics.hpp"

#include <initializer_list>

#include <doctest/doctest.h>

namespace kernelpad::harness {
namespace {

using namespace std::chrono_literals;

Samples samples_of(std::initializer_list<double> times) {
    Samples samples;
    for (const double time : times) {
        samples.add(time);
    }
    return samples;
}

// Times alternate between 1000 - spread and 1000 + spread, and each run takes `per_run` of the budget.
std::size_t runs_until_done(const StoppingRule& rule, double spread, std::chrono::nanoseconds per_run) {
    Samples samples;
    while (!rule.is_done(samples, per_run * samples.runs())) {
        samples.add(samples.runs() % 2 == 0 ? 1000 - spread : 1000 + spread);
    }
    return samples.runs();
}

TEST_CASE("the statistics are those of a sample") {
    const Samples samples = samples_of({9, 2, 4, 4, 5, 4, 7, 5});

    CHECK(samples.runs() == 8);
    CHECK(samples.mean() == doctest::Approx(5));
    CHECK(samples.deviation() == doctest::Approx(2.138089935));
    CHECK(samples.error() == doctest::Approx(0.755928946));
    CHECK(samples.best() == 2);
    CHECK(samples.worst() == 9);
    CHECK(samples.median() == 4.5);
}

TEST_CASE("one slow run does not move the median") {
    CHECK(samples_of({3, 1e9, 1, 2, 4}).median() == 3);
}

TEST_CASE("a small spread around a large mean is not lost") {
    CHECK(samples_of({1e12 - 1, 1e12, 1e12 + 1}).deviation() == doctest::Approx(1));
}

TEST_CASE("too few runs give zeros, never NaN") {
    const Samples none;
    CHECK(none.mean() + none.median() + none.best() + none.worst() + none.deviation() + none.error() == 0);
    CHECK(samples_of({7}).median() == 7);
    CHECK(samples_of({7}).error() == 0);
}

TEST_CASE("a steady kernel stops at the fewest runs allowed") {
    CHECK(runs_until_done({.min_runs = 20}, 0, 1us) == 20);
}

TEST_CASE("a noisy kernel runs until the relative error is met") {
    // The error is about spread / sqrt(runs - 1).
    const std::size_t runs = runs_until_done({.relative_error = 0.01}, 100, 1us);
    CHECK(runs >= 100);
    CHECK(runs <= 102);
}

TEST_CASE("a kernel that never settles stops at the most runs allowed") {
    CHECK(runs_until_done({.relative_error = 0, .max_runs = 300}, 100, 1us) == 300);
}

TEST_CASE("the time budget ends a slow kernel, but not before it has a spread") {
    CHECK(runs_until_done({.time_budget = 1s}, 0, 100ms) == 10);
    CHECK(runs_until_done({.time_budget = 1s}, 0, 1h) == 3);
}

}  // namespace
}  // namespace kernelpad::harness
