#include "launcher/service/machines/speed_baseline.hpp"

#include <random>

#include <doctest/doctest.h>

namespace kernelpad::service {
namespace {

// Times are given relative to 1.
struct Fleet {
    SpeedBaseline baseline;
    WallTime now;
    std::mt19937_64 random{1};

    // Returns whether the run gave a score.
    bool run(const std::string& machine, double time) {
        const bool is_off = baseline.speed_if_off(machine, time * 1e4).has_value();
        now += std::chrono::minutes(1);
        baseline.add(machine, now, time * 1e4, is_off);
        return !is_off;
    }

    // The machines, named by a letter each, take turns. Returns how many runs were discarded.
    int take_turns(std::string_view machines, int runs, double time = 1, double noise = 0) {
        int discarded = 0;
        for (int i = 0; i < runs; ++i) {
            discarded += run(std::string(1, machines[i % machines.size()]), noisy(time, noise)) ? 0 : 1;
        }
        return discarded;
    }

    double noisy(double time, double noise) { return time * (1 + (noise * std::normal_distribution()(random))); }
};

}  // namespace

TEST_CASE_FIXTURE(Fleet, "a score stands until others have given eight results") {
    take_turns("ab", 7);
    CHECK_FALSE(baseline.speed_if_off("c", 2e4));
    take_turns("b", 1);
    CHECK(baseline.speed_if_off("c", 2e4).value() == doctest::Approx(0.5));
    CHECK(baseline.speed_if_off("c", 0.95e4).value() == doctest::Approx(1 / 0.95));
    CHECK_FALSE(baseline.speed_if_off("c", 1.02e4));
}

TEST_CASE_FIXTURE(Fleet, "a machine that is alone is never off") {
    take_turns("a", 30);
    CHECK(take_turns("a", 5, 3) == 0);
    CHECK(baseline.current_deviations().empty());
}

TEST_CASE("a machine that is off cannot make its time the usual one, however many jobs it takes") {
    for (const char* others : {"a", "ab", "abcdefgh"}) {
        for (const double time : {0.9, 1.05, 1.6}) {
            CAPTURE(others);
            CAPTURE(time);
            Fleet fleet;
            fleet.take_turns(others, 8);
            CHECK(fleet.take_turns("z", 50, time) == 50);
            CHECK(fleet.take_turns(others, 8) == 0);
        }
    }
}

TEST_CASE_FIXTURE(Fleet, "a machine whose speed jumps about does not widen the limits") {
    take_turns("a", 8);
    for (int i = 0; i < 20; ++i) {
        CHECK_FALSE(run("z", 1.1 + (0.07 * (i % 4))));
    }
    CHECK_FALSE(run("y", 1.05));
}

TEST_CASE_FIXTURE(Fleet, "a slow machine among the first results is found out") {
    for (int i = 0; i < 4; ++i) {
        take_turns("ab", 2);
        CHECK(run("z", 1.05) == (i < 3));
    }
    CHECK(take_turns("ab", 10) == 0);
}

TEST_CASE_FIXTURE(Fleet, "a slow machine that came first is outvoted") {
    take_turns("z", 20, 1.2);
    CHECK(take_turns("ab", 10) <= 4);
    CHECK(take_turns("ab", 10) == 0);
    CHECK_FALSE(run("z", 1.2));
}

TEST_CASE_FIXTURE(Fleet,
                  "a machine gives no score while it is slow, not even a lucky one, and does once it is mended") {
    take_turns("ab", 8);
    CHECK(take_turns("b", 30, 1.05) == 30);
    CHECK_FALSE(run("b", 1.02));
    CHECK(take_turns("ba", 10) == 0);
}

TEST_CASE_FIXTURE(Fleet, "the baseline follows a fleet that has changed as a whole") {
    take_turns("abc", 60);
    CHECK(take_turns("abc", 15, 1.1) > 0);
    CHECK(take_turns("abc", 30, 1.1) == 0);
}

TEST_CASE_FIXTURE(Fleet, "the limits grow with a task's noise") {
    CHECK(take_turns("abcd", 200, 1, 0.06) <= 2);
    CHECK(run("y", 1.08));
    CHECK_FALSE(run("z", 22.0 / 14));
}

TEST_CASE_FIXTURE(Fleet, "pods that each have a new name are judged too") {
    int discarded = 0;
    for (int i = 0; i < 200; ++i) {
        discarded += run(std::to_string(i), noisy(1, 0.01)) ? 0 : 1;
    }
    CHECK(discarded <= 2);
    CHECK_FALSE(run("slow", 1.05));
}

TEST_CASE("with a noise of 1%, a machine that is 5% slow is caught at once, and few honest runs are discarded") {
    Fleet fleet;
    int missed = 0;
    for (int trial = 0; trial < 500; ++trial) {
        fleet.baseline = {};
        fleet.take_turns("abcd", 8, 1, 0.01);
        missed += 1 - fleet.take_turns("z", 1, 1.05, 0.01);
    }
    CHECK(missed <= 15);
    int discarded = 0;
    for (int trial = 0; trial < 5; ++trial) {
        fleet.baseline = {};
        discarded += fleet.take_turns("abcd", 200, 1, 0.01);
    }
    CHECK(discarded <= 5);
}

}  // namespace kernelpad::service
