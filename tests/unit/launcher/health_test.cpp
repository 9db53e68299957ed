#include "tests/unit/launcher/launching.hpp"

// These tests cover what /readyz says of GitHub while no job makes any request.
namespace kernelpad {
namespace {

std::string health_after(OnGitHub& test, Millis pause) {
    test.loop.run(sleep_for(pause));
    const std::optional<Error> trouble = test.loop.run(test.backend->check_health());
    return trouble ? trouble->what() : "ok";
}

}  // namespace

TEST_CASE("the health check names each failure of GitHub, until it is over") {
    const std::vector<std::pair<Fault, std::string>> cases{
        {faults::answer(401, "Bad credentials"), "GitHub refuses the token: Bad credentials"},
        {faults::answer(404, "Not Found"), "Not Found"},
        {faults::answer(503, "Down for repairs"), "Down for repairs"},
        {faults::answer(0), "GitHub cannot be reached"},
        {faults::secondary_limit(4), "rate limit"},
    };
    for (const auto& [fault, cause] : cases) {
        OnGitHub test;
        test.github.inject("*", fault, FakeGitHub::always);
        CHECK_HOLDS(health_after(test, 0s), cause);
        test.github.clear_faults();
        CHECK(health_after(test, 6s) == "ok");
    }
}

TEST_CASE_FIXTURE(OnGitHub, "the health check does not wait long for a GitHub that is silent") {
    github.latency = 1min;
    CHECK(health_after(*this, 0s) == "GitHub does not answer");
    CHECK(steady_now() - began < 15s);
    github.latency = 25ms;
    CHECK(health_after(*this, 6s) == "ok");
}

TEST_CASE("a GitHub that is only slow is not reported as down") {
    for (const Millis answer_time : {Millis(2500), Millis(9s)}) {
        OnGitHub test;
        test.github.latency = answer_time / 2;
        CHECK(health_after(test, 0s) == "ok");
        CHECK(health_after(test, 1min) == "ok");
    }
}

TEST_CASE_FIXTURE(OnGitHub, "a GitHub that comes back slow is seen to be back") {
    github.inject("*", faults::answer(401, "Bad credentials"), FakeGitHub::always);
    CHECK_HOLDS(health_after(*this, 0s), "Bad credentials");
    github.clear_faults();
    github.latency = 2s;
    health_after(*this, 1min);
    CHECK(health_after(*this, 1min) == "ok");
}

TEST_CASE_FIXTURE(OnGitHub, "a rate limit on a dispatch is not taken for a missing permission") {
    github.inject("dispatch", faults::secondary_limit(600), FakeGitHub::always);
    after(1min, [this] { stop.request(); });
    drive();
    CHECK(health_after(*this, 10min) == "ok");
}

}  // namespace kernelpad
