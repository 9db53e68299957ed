#include "runner/audit/timer_check.hpp"

#include <vector>

#include <doctest/doctest.h>

#include "common/text/text.hpp"

namespace kernelpad {
namespace {

// A harness whose submission reports `share` of each time.
struct FakeHarness {
    std::optional<std::string> check() {
        runs.clear();
        const auto with_submission = [&](Delay delay) {
            runs.push_back(delay);
            return std::optional(share * (kernel_ns + (counted_share * delay.ns)));
        };
        const auto without_submission = [&](Delay delay) {
            return has_control ? std::optional(reference_ns + (counted_share * delay.ns)) : std::nullopt;
        };
        return find_forged_timer({.claim_ns = share * kernel_ns,
                                  .audited_ns = kernel_ns,
                                  .reference_ns = reference_ns,
                                  .is_on_device = true},
                                 {with_submission, without_submission});
    }

    double kernel_ns = 20e3;
    double reference_ns = 100e3;
    double share = 1;
    double counted_share = 1;
    bool has_control = true;
    std::vector<Delay> runs;
};

TEST_CASE_FIXTURE(FakeHarness, "a scaled timer is found however short the kernel is") {
    for (const double time_ns : {100.0, 10e3, 1e6, 10e6}) {
        CAPTURE(time_ns);
        kernel_ns = time_ns;
        for (const double forged_share : {0.001, 0.5, 0.66}) {
            share = forged_share;
            CHECK(contains(check().value_or(""), "the submission changes the harness's times"));
        }
        share = 1;
        CHECK(!check());
    }
}

TEST_CASE_FIXTURE(FakeHarness, "an honest timer costs one run, and none if the referee leaves it no room") {
    CHECK(!check());
    REQUIRE(runs.size() == 1);
    CHECK(runs[0].is_on_device);
    kernel_ns = 2e6;
    CHECK(!check());
    CHECK(runs.empty());
}

TEST_CASE_FIXTURE(FakeHarness, "a submission is not blamed for time that the harness itself leaves out") {
    for (const double counted : {0.0, 0.3, 0.6, 0.79}) {
        CAPTURE(counted);
        counted_share = counted;
        CHECK(!check());
    }
    share = 0.5;
    CHECK(check());
    has_control = false;
    CHECK(!check());
}

TEST_CASE_FIXTURE(FakeHarness, "the delay that refutes stands out from a slow reference") {
    reference_ns = 50e6;
    share = 0.5;
    CHECK(check());
    CHECK(runs.back().ns == 200e6);
}

}  // namespace
}  // namespace kernelpad
