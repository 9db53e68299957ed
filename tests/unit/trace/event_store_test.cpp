#include "common/trace/event_store.hpp"

#include <random>

#include <doctest/doctest.h>

using namespace kernelpad;
using namespace kernelpad::tracing;

TEST_CASE("events come back sorted and whole, in memory or through runs on disk") {
    using Row = std::tuple<TrackId, std::int64_t, std::int64_t, int, std::string>;
    for (const std::uint64_t memory : {k_default_sort_bytes, 2 * k_mib / 100, std::uint64_t{1}}) {
        CAPTURE(memory);
        const TempDir folder;
        EventStore store(folder.path(), memory);
        std::mt19937 random(7);
        std::vector<Row> expected;
        for (int i = 0; i < 2000; ++i) {
            // Some are longer than a run's read buffer.
            const std::string grid(i % 500 == 0 ? 300'000 : random() % 300, static_cast<char>('a' + i % 26));
            const std::string name = std::to_string(i);
            const Event event{.name = name,
                              .track = static_cast<TrackId>(random() % 3),
                              .start_ns = static_cast<std::int64_t>(random() % 50) - 10,
                              .duration_ns = static_cast<std::int64_t>(random() % 4),
                              .detail = Kernel{.grid = {grid}}};
            store.add(event);
            expected.emplace_back(event.track, event.start_ns, -event.duration_ns, i, grid);
        }
        std::sort(expected.begin(), expected.end());

        for (int walk = 0; walk < 2; ++walk) {
            std::vector<Row> found;
            store.for_each([&](const Event& event) {
                found.emplace_back(event.track, event.start_ns, -event.duration_ns, std::stoi(std::string(event.name)),
                                   std::get<Kernel>(event.detail).grid.text);
            });
            CHECK(found == expected);
        }
        CHECK(fs::is_empty(folder.path()));
    }
}
