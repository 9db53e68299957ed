#include "common/async/memory_budget.hpp"

#include <doctest/doctest.h>

namespace kernelpad {
namespace {

class BudgetOfHundred {
protected:
    // Whether the reservation gets the bytes within a second of the fake clock.
    bool grows(MemoryBudget::Reservation& reservation, std::uint64_t bytes) {
        return loop.run(reservation.grow_to(bytes, steady_now() + Millis(1000)));
    }

    // Asks for the bytes and lets the request wait. `has_grown` is set once it has them.
    void ask(MemoryBudget::Reservation& reservation, std::uint64_t bytes, bool& has_grown) {
        spawn(loop.executor(), store_result(reservation.grow_to(bytes), has_grown));
        let_others_run();
    }

    void let_others_run() { loop.run(sleep_for(Millis(1))); }

    FakeClock clock{1};
    EventLoop loop;
    MemoryBudget budget{100, 10};
    MemoryBudget::Reservation first{budget};
    MemoryBudget::Reservation second{budget};
    MemoryBudget::Reservation third{budget};
};

}  // namespace

TEST_CASE_FIXTURE(BudgetOfHundred, "one reservation may exceed the budget, and then only small ones pass") {
    CHECK(grows(first, 60));
    CHECK(grows(second, 60));
    CHECK(grows(second, 500));
    CHECK_FALSE(grows(first, 61));
    CHECK_FALSE(grows(third, 11));
    CHECK(grows(third, 10));

    second.shrink_to(20);
    CHECK(grows(third, 500));
}

TEST_CASE_FIXTURE(BudgetOfHundred, "a reservation that holds memory grows before a new one that asked earlier") {
    CHECK(grows(first, 60));
    CHECK(grows(second, 60));
    bool has_new_one_grown = false;
    bool has_holder_grown = false;
    ask(third, 60, has_new_one_grown);
    ask(first, 200, has_holder_grown);

    second.release();
    let_others_run();
    CHECK(has_holder_grown);
    CHECK_FALSE(has_new_one_grown);

    first.release();
    let_others_run();
    CHECK(has_new_one_grown);
}

}  // namespace kernelpad
