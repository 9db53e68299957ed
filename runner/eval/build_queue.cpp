#include "runner/eval/build_queue.hpp"

namespace kernelpad {

BuildQueue::BuildQueue(std::vector<Item> items, MakeJob make_job, Limits limits)
    : m_items(std::move(items)), m_make_job(std::move(make_job)), m_limits(limits) {}

BuildQueue::~BuildQueue() {
    m_first_wanted = m_items.size();
    for (const Ahead& ahead : m_ahead) {
        ahead.built.wait();
    }
}

std::unique_ptr<TimedJob> BuildQueue::make(std::size_t index) const {
    const Item& item = m_items.at(index);
    return std::make_unique<TimedJob>(item.config(), item.stages, m_make_job, item.sharing_key);
}

void BuildQueue::build_ahead() {
    m_first_unseen = std::max<std::size_t>(m_first_unseen, m_first_wanted);
    for (; m_first_unseen < m_items.size() && m_ahead.size() < m_limits.ahead; ++m_first_unseen) {
        if (m_items[m_first_unseen].sharing_key) {
            continue;
        }
        // The first build runs alone, because it puts what all of them need into the cache.
        std::shared_future<void> earlier;
        if (!m_builds.empty()) {
            earlier = m_builds[m_builds.size() - std::min(m_builds.size(), m_limits.at_once)];
        }
        std::unique_ptr<TimedJob> job = make(m_first_unseen);
        const auto build = [this, earlier, index = m_first_unseen, &built = *job] {
            if (earlier.valid()) {
                earlier.wait();
            }
            if (index >= m_first_wanted) {
                built.build();
            }
        };
        m_builds.emplace_back(std::async(std::launch::async, build));
        m_ahead.push_back({m_first_unseen, std::move(job), m_builds.back()});
    }
}

std::unique_ptr<TimedJob> BuildQueue::take(std::size_t index) {
    m_first_wanted = index;
    for (; !m_ahead.empty() && m_ahead.front().index < index; m_ahead.pop_front()) {
        m_ahead.front().built.wait();
    }
    build_ahead();
    if (m_items.at(index).sharing_key) {
        std::unique_ptr<TimedJob> job = make(index);
        job->build();
        return job;
    }
    m_ahead.front().built.get();
    std::unique_ptr<TimedJob> job = std::move(m_ahead.front().job);
    m_ahead.pop_front();
    build_ahead();
    return job;
}

}  // namespace kernelpad
