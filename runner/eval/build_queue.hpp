#pragma once

#include <atomic>
#include <deque>
#include <future>

#include "runner/eval/timed_job.hpp"

namespace kernelpad {

// Hands out jobs in their order, each built. Those with a workplace of their own are built ahead, on other threads,
// while earlier ones are measured. The others build in a moment, and do so when their turn comes.
class BuildQueue {
public:
    struct Item {
        // This line, if any, is logged when its turn comes.
        std::string title;
        // A large batch would not fit in memory with all its jobs unpacked.
        std::function<Config()> config;
        TimedJob::Stages stages = TimedJob::Stages::tests;
        std::optional<std::string> sharing_key;
    };
    struct Limits {
        // How many builds may run at once, and how many jobs may be built or building before their turn.
        std::size_t at_once = 1;
        std::size_t ahead = 1;
    };

    BuildQueue(std::vector<Item> items, MakeJob make_job, Limits limits);
    BuildQueue(const BuildQueue&) = delete;
    BuildQueue& operator=(const BuildQueue&) = delete;
    // Waits for the builds that are running, and begins no more.
    ~BuildQueue();

    // Returns the job of that item, and drops those before it that were not asked for.
    [[nodiscard]] std::unique_ptr<TimedJob> take(std::size_t index);

private:
    struct Ahead {
        std::size_t index;
        std::unique_ptr<TimedJob> job;
        std::shared_future<void> built;
    };

    [[nodiscard]] std::unique_ptr<TimedJob> make(std::size_t index) const;
    void build_ahead();

    std::vector<Item> m_items;
    MakeJob m_make_job;
    Limits m_limits;
    // The items before the first index are wanted no more, and those before the second have been looked at.
    std::atomic<std::size_t> m_first_wanted = 0;
    std::size_t m_first_unseen = 0;
    std::deque<Ahead> m_ahead;
    // This has the builds that were begun ahead, in order.
    std::vector<std::shared_future<void>> m_builds;
};

}  // namespace kernelpad
