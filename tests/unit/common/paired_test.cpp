#include "common/job/paired.hpp"

#include <cmath>
#include <random>

#include <doctest/doctest.h>

#include "common/job/variants.hpp"

namespace kernelpad {
namespace {

// Its speed drifts by a factor of two, each time jitters, and a neighbour stretches one in five by up to three times.
Change gate_on_noisy_machine(std::mt19937_64& random, double slowdown) {
    const auto uniform = [&] { return static_cast<double>(random() >> 11U) * 0x1p-53; };
    const auto disturbed = [&](double time) {
        const double jittered = time * (1 + (0.08 * uniform()));
        return uniform() < 0.2 ? jittered * (1 + (2 * uniform())) : jittered;
    };
    std::vector<double> before;
    std::vector<double> after;
    Change change = Change::undecided;
    while (change == Change::undecided && before.size() < 100) {
        const double drift = 1000 * (1 + uniform());
        before.push_back(disturbed(drift));
        after.push_back(disturbed(drift * slowdown));
        change = judge_change(paired_change(before, after), 5);
    }
    return change;
}

std::vector<double> evenly_rising_times(std::size_t count) {
    std::vector<double> times(count);
    for (std::size_t i = 0; i < count; ++i) {
        times[i] = std::exp(0.01 * static_cast<double>(i + 1));
    }
    return times;
}

TEST_CASE("the bounds of a change are those of the sign test's tables") {
    // At 1% on one side, the tables allow no exception among 7 pairs, and 4 among 20.
    const std::vector<double> ones(20, 1);
    const PairedChange seven = paired_change(ones, evenly_rising_times(7));
    CHECK(seven.percent == doctest::Approx(100 * std::expm1(0.04)));
    CHECK(seven.low_percent.value() == doctest::Approx(100 * std::expm1(0.01)));
    CHECK(seven.high_percent.value() == doctest::Approx(100 * std::expm1(0.07)));
    CHECK(paired_change(ones, evenly_rising_times(20)).low_percent.value() == doctest::Approx(100 * std::expm1(0.05)));
}

TEST_CASE("too few rounds decide nothing, however clear they look") {
    for (std::size_t rounds = 1; rounds <= k_fewest_deciding_rounds; ++rounds) {
        const PairedChange change = paired_change(std::vector(rounds, 1.0), std::vector(rounds, 50.0));
        CHECK(judge_change(change, 5) == (rounds < k_fewest_deciding_rounds ? Change::undecided : Change::slower));
    }
}

TEST_CASE("a change is judged by its bounds") {
    CHECK(judge_change({10, 5.1, 20}, 5) == Change::slower);
    CHECK(judge_change({10, 4.9, 20}, 5) == Change::undecided);
    CHECK(judge_change({0, -9, 5.1}, 5) == Change::undecided);
    CHECK(judge_change({3, 2, 4.9}, 5) == Change::same);
    CHECK(judge_change({-20, -30, -10}, 5) == Change::faster);
}

TEST_CASE("under noise, identical code passes and a slowdown of 15% is caught") {
    std::mt19937_64 random(1);
    int false_alarms = 0;
    int caught = 0;
    for (int gate = 0; gate < 200; ++gate) {
        false_alarms += gate_on_noisy_machine(random, 1) == Change::same ? 0 : 1;
        caught += gate_on_noisy_machine(random, 1.15) == Change::slower ? 1 : 0;
    }
    CHECK(false_alarms <= 4);
    CHECK(caught >= 190);
}

TEST_CASE("cases pair by their parameters, and none drops out") {
    const VariantResult before{.cases = {{"a: 1; b: 2", {10}}, {"a: 5", {7}}}};
    const VariantResult after{.cases = {{"a: 9", {3}}, {"b: 2; a: 1", {20}}}};
    const std::vector<PairedCase> pairs = pair_cases(before, after);
    REQUIRE(pairs.size() == 3);
    CHECK((pairs[0].after_ns == 3 && !pairs[0].before_ns && !pairs[0].change));
    CHECK(pairs[1].change.value().percent == doctest::Approx(100));
    CHECK((pairs[2].spec == "a: 5" && !pairs[2].after_ns));
}

TEST_CASE("a variant carries only what differs, and gives its config back") {
    Config job{.lang = Lang::cpp,
               .mode = Mode::benchmark,
               .sources = {{"eval.cpp", "same"}, {"kernel.cpp", "new"}},
               .headers = {{"added.hpp", "x"}},
               .defines = {{"TILE", "8"}},
               .tests = {{{"n", 1}}},
               .benchmarks = {{{"n", 2}}},
               .seed = 4};
    Config base = job;
    base.sources[1].text = "old";
    base.headers = {{"gone.hpp", "y"}};
    base.defines = {{"FLAG", std::nullopt}};
    base.seed.reset();
    job.variants = {variant_of(job, base, "base")};

    CHECK(write_json(job.variants[0].changes.at("sources")) == R"({"kernel.cpp":"old"})");
    const Config sent = config_from_json(to_json(job));
    CHECK(write_json(to_json(config_of(sent, sent.variants.at(0)))) == write_json(to_json(base)));
}

}  // namespace
}  // namespace kernelpad
