#include "common/trace/nesting.hpp"

#include <map>
#include <random>

#include <doctest/doctest.h>

using namespace kernelpad::tracing;

TEST_CASE("slices that share a lane nest or are disjoint, even when lanes run out") {
    for (const unsigned longest : {30U, 100'000U}) {
        CAPTURE(longest);
        std::mt19937 random(longest);
        std::vector<Event> slices;
        for (std::int64_t start = 0; start < 1500; ++start) {
            const std::int64_t duration = longest > 1000 ? longest + start : random() % longest;
            slices.push_back({.start_ns = start, .duration_ns = duration, .detail = HostOp{}});
        }

        Lanes lanes;
        std::map<std::size_t, std::vector<std::pair<std::int64_t, std::int64_t>>> placed;
        int crossings = 0;
        int shortened = 0;
        for (const Event& slice : slices) {
            const Lanes::Place place = lanes.place(slice);
            const std::int64_t end = slice.start_ns + place.duration_ns;
            for (const auto& [other_start, other_end] : placed[place.lane]) {
                crossings += slice.start_ns < other_end && other_end < end ? 1 : 0;
            }
            placed[place.lane].emplace_back(slice.start_ns, end);
            shortened += place.duration_ns != slice.duration_ns ? 1 : 0;
        }
        CHECK(crossings == 0);
        CHECK(placed.size() <= k_max_lanes);
        CHECK((shortened > 0) == (longest > 1000));
    }
}

TEST_CASE("a kernel lies inside an annotation but beside another kernel") {
    Lanes lanes;
    CHECK(lanes.place({.start_ns = 0, .duration_ns = 100, .detail = HostOp{}}).lane == 0);
    CHECK(lanes.place({.start_ns = 1, .duration_ns = 50, .detail = Kernel{}}).lane == 0);
    CHECK(lanes.place({.start_ns = 2, .duration_ns = 10, .detail = Kernel{}}).lane == 1);
    CHECK(lanes.place({.start_ns = 51, .duration_ns = 10, .detail = Kernel{}}).lane == 0);
}

TEST_CASE("a call stack holds the innermost frames that are still running") {
    PythonStack stack;
    for (std::int64_t i = 0; i < 100; ++i) {
        const std::string id = std::to_string(i);
        const std::string name = i % 40 == 0 ? "nn.Module: M" + id : "f" + id;
        stack.push({.name = name, .start_ns = i, .duration_ns = 1000 - 2 * i}, {.id = {id}});
    }
    CHECK(stack.nearest_id() == "99");
    CHECK(stack.call_stack().starts_with("\"f68;f69;"));
    CHECK(stack.module_hierarchy() == "\"M0.M40.M80\"");

    stack.advance(998);
    CHECK(stack.nearest_id() == "1");
    CHECK(stack.call_stack() == "\"nn.Module: M0;f1\"");
    stack.advance(1000);
    CHECK(stack.call_stack().empty());
}
