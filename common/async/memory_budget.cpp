#include "common/async/memory_budget.hpp"

#include <list>

namespace kernelpad {

struct MemoryBudget::State {
    // A place among those that wait for room. Only the first in the queue may take any.
    class QueueEntry {
    public:
        QueueEntry(std::shared_ptr<State> state, bool goes_first)
            : m_state(std::move(state)),
              m_place(m_state->queue.emplace(goes_first ? m_state->queue.begin() : m_state->queue.end())) {}
        QueueEntry(const QueueEntry&) = delete;
        QueueEntry& operator=(const QueueEntry&) = delete;
        ~QueueEntry() {
            m_state->queue.erase(m_place);
            m_state->wake_first();
        }

        [[nodiscard]] bool is_first() const { return m_place == m_state->queue.begin(); }
        Async<> wait(SteadyTime deadline) { return m_place->wait(deadline); }

    private:
        std::shared_ptr<State> m_state;
        std::list<Wakeup>::iterator m_place;
    };

    // NOLINTNEXTLINE(bugprone-exception-escape): cancelling a timer cannot fail
    void wake_first() noexcept {
        if (!queue.empty()) {
            queue.front().notify();
        }
    }

    std::uint64_t size = 0;
    std::uint64_t small_bytes = 0;
    std::uint64_t used = 0;
    const Reservation* over_budget = nullptr;
    std::list<Wakeup> queue;
};

MemoryBudget::MemoryBudget(std::uint64_t bytes, std::uint64_t small_bytes)
    : m_state(std::make_shared<State>(State{.size = bytes, .small_bytes = small_bytes})) {}

Async<bool> MemoryBudget::Reservation::grow_to(std::uint64_t bytes, SteadyTime deadline) {
    State& budget = *m_state;
    if (bytes <= std::max(m_bytes, budget.small_bytes)) {
        co_return true;
    }
    if (budget.over_budget != this) {
        const auto fits = [&] { return budget.used + (bytes - m_bytes) <= budget.size; };
        // Work that holds memory already goes before new work, because it gives the memory back when it ends.
        State::QueueEntry entry(m_state, m_bytes > 0);
        while (!entry.is_first() || (!fits() && budget.over_budget != nullptr)) {
            if (steady_now() >= deadline) {
                co_return false;
            }
            co_await entry.wait(deadline);
        }
        if (!fits()) {
            budget.over_budget = this;
        }
    }
    budget.used += bytes - std::exchange(m_bytes, bytes);
    co_return true;
}

void MemoryBudget::Reservation::shrink_to(std::uint64_t bytes) noexcept {
    State& budget = *m_state;
    if (bytes >= m_bytes) {
        return;
    }
    budget.used -= std::exchange(m_bytes, bytes) - bytes;
    if (budget.over_budget == this && budget.used <= budget.size) {
        budget.over_budget = nullptr;
    }
    budget.wake_first();
}

}  // namespace kernelpad
