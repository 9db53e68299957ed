#include "runner/eval/harness_start.hpp"

#include <doctest/doctest.h>

namespace kernelpad {
namespace {

TEST_CASE("a warm start that hangs may be the fork's fault, and one that spins is not") {
    const auto is_suspect = [](double cpu_seconds) {
        return may_be_the_forks_fault(
            {.outcome = {.ending = TimedOut{}, .usage = {.cpu_seconds = cpu_seconds}, .seconds = 60}, .is_warm = true});
    };
    CHECK(is_suspect(2));
    CHECK_FALSE(is_suspect(55));
}

TEST_CASE("a wrong answer, a cancellation and a cold crash are never the fork's fault") {
    CHECK(may_be_the_forks_fault({.outcome = {.ending = Exited{1}}, .is_warm = true}));
    CHECK_FALSE(may_be_the_forks_fault({.outcome = {.ending = Exited{k_exit_wrong_results}}, .is_warm = true}));
    CHECK_FALSE(may_be_the_forks_fault({.outcome = {.ending = Cancelled{}}, .is_warm = true}));
    CHECK_FALSE(may_be_the_forks_fault({.outcome = {.ending = Exited{1}}}));
}

}  // namespace
}  // namespace kernelpad
