#include <algorithm>
#include <set>

#include <doctest/doctest.h>

#include "runner/check/input_search.hpp"

namespace kernelpad {
namespace {

std::vector<PlannedInput> planned_inputs(std::vector<Case> cases, std::size_t count) {
    std::mt19937_64 random(1);
    return plan_inputs(std::move(cases), count, 9, random);
}

// A referee that is spoilt for good by one input, and a kernel that runs out of memory on its third in a session.
struct FragileSession : Session {
    bool has_reference() const override { return true; }
    bool is_alive() const override { return true; }
    double contention() override { return 1; }

    CaseFacts examine(std::size_t case_number, bool /*is_ranked*/) override {
        is_spoilt = is_spoilt || case_number == 3;
        return {.obstacle = is_spoilt ? "an illegal memory access" : ""};
    }

    Round play(const RoundSpec& spec) override {
        const bool fails = spec.kernel == Kernel::submission && ++calls == 3;
        return {.outcome = fails ? Round::Outcome::failed : Round::Outcome::right};
    }

    bool is_spoilt = false;
    int calls = 0;
};

}  // namespace

TEST_CASE("half of the planned inputs are the task's cases, and the others cover every pair of values") {
    std::vector<Case> cases;
    cases.reserve(6);
    for (std::int64_t i = 0; i < 6; ++i) {
        cases.push_back({{"n", 64 << i}, {"kind", std::string(1, static_cast<char>('a' + i))}, {"k", 16}, {"seed", i}});
    }
    std::set<std::string> pairs;
    std::set<std::int64_t> seeds;
    std::size_t odd_sizes = 0;
    const std::vector<PlannedInput> inputs = planned_inputs(cases, 200);
    REQUIRE(inputs.size() == 200);
    for (const PlannedInput& input : inputs) {
        const std::int64_t size = input.parameters.at("n").as_int64();
        CHECK(input.is_mixed == (&input - inputs.data() >= 100));
        CHECK(input.is_mixed == (std::ranges::count(cases, without_seed(input.parameters), without_seed) == 0));
        CHECK((size >= 64 && size <= 2048 && input.parameters.at("k") == 16 && input.job_seed == 9));
        seeds.insert(input.parameters.at("seed").as_int64());
        if ((size & (size - 1)) == 0) {
            pairs.insert(case_line(without_seed(input.parameters)));
        } else {
            ++odd_sizes;
        }
    }
    CHECK(pairs.size() == 36);
    CHECK(seeds.size() == 200);
    CHECK(odd_sizes == 25);
}

TEST_CASE("a task of one case gets only fresh seeds, which are the job's if the case has none") {
    for (const PlannedInput& input : planned_inputs({Case{{"n", 64}}}, 10)) {
        CHECK((!input.is_mixed && input.parameters == Case{{"n", 64}} && input.job_seed != 9));
    }
}

TEST_CASE("a replay line keeps each value's type in YAML 1.1") {
    const Case parameters{{"eps", 1e-5}, {"on", true}, {"kind", "no"}, {"m", json::array{1, 2.5}}, {"x", nullptr}};
    CHECK(replay_line(parameters) == R"(- {eps: 1.0e-05, "on": true, kind: "no", m: [1, 2.5], x: null})");
}

TEST_CASE("neither a spoilt referee nor what a kernel kept from earlier inputs counts against an input") {
    std::vector<PlannedInput> inputs(9);
    for (std::size_t number = 0; number < inputs.size(); ++number) {
        inputs[number].parameters = {{"n", number}};
    }
    const StartSession start = [](const SessionLimits&) { return std::make_unique<FragileSession>(); };

    const Exploration found = search_inputs(inputs, {std::chrono::hours(1), std::chrono::hours(1)}, start);
    CHECK((found.checked == 8 && found.dropped == 1 && found.failures.empty() && found.shortfall.empty()));

    CHECK(search_inputs(inputs, {}, start).shortfall.starts_with("the limit of 0 seconds was reached"));
}

}  // namespace kernelpad
