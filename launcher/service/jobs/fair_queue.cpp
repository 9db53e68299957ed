#include "launcher/service/jobs/fair_queue.hpp"

#include <algorithm>
#include <set>

namespace kernelpad::service {
namespace {

// Two jobs are released at a time, so that the next payload is encoded during a dispatch. A new user cannot pass a job
// that has been released, so there are no more.
constexpr std::size_t k_most_released = 2;
constexpr Millis k_shortest_wait{1000};
// Runs that were sent within this time of each other may start in any order.
constexpr std::chrono::minutes k_order_margin{1};
// It can take this long to learn that a run has started.
constexpr std::chrono::seconds k_poll_margin{30};
// A run that was passed has this long to start after all, before it is recalled.
constexpr std::chrono::minutes k_stuck_for{10};

}  // namespace

FairQueue::Entry::Entry(FairQueue& queue, const std::string& user, const std::string& job_id)
    : m_queue(queue), m_user(queue.m_users[user]), m_job_id(job_id), m_arrival(++queue.m_arrivals) {
    ++m_user.entries;
}

// NOLINTNEXTLINE(bugprone-exception-escape): cancelling a timer cannot fail
FairQueue::Entry::~Entry() {
    move_to(State::outside);
    --m_user.entries;
}

void FairQueue::Entry::move_to(State state, SteadyTime since) {
    if (state != m_state) {
        m_queue.change_state(*this, state, since);
        m_queue.release_next();
    }
}

void FairQueue::Entry::note_sent() {
    m_queue.m_window.note_sent();
    m_queue.change_state(*this, State::sent, steady_now());
    m_queue.release_next();
}

void FairQueue::Entry::note_started() {
    if (m_state == State::sent) {
        m_queue.m_window.note_started(m_since);
        if (!m_queue.m_prompt_start && steady_now() <= m_since + m_queue.m_window.prompt_start()) {
            m_queue.m_prompt_start = PromptStart{.sent_at = m_since, .seen_at = steady_now()};
        }
        move_to(State::running);
    } else if (m_state == State::set_aside) {
        m_queue.m_last_late_start_at = steady_now();
        move_to(State::running);
    }
}

void FairQueue::Entry::note_recalled(Millis time_queued) {
    m_time_blocked += time_queued;
    move_to(State::waiting);
}

void FairQueue::Entry::note_discarded() {
    m_time_blocked = {};
    move_to(State::waiting);
}

Async<> FairQueue::Entry::wait(Millis timeout, SteadyTime deadline, StopSignal& stop) {
    while (m_state == State::waiting && !stop.is_requested() && time_blocked() < timeout && steady_now() < deadline) {
        const SteadyTime earliest_timeout = steady_now() + std::max(timeout - time_blocked(), k_shortest_wait);
        co_await sleep_until(std::min(earliest_timeout, deadline), &stop, &m_released);
    }
}

Millis FairQueue::Entry::time_blocked() const {
    return m_time_blocked + (m_state == State::waiting ? m_queue.time_full() : Millis(0));
}

std::optional<std::size_t> FairQueue::Entry::position() const {
    const EntriesByAge& sent = m_queue.m_sent;
    if (m_state == State::sent) {
        return 1 + std::distance(sent.begin(), sent.find({m_since, m_arrival}));
    }
    if (m_state == State::released) {
        return sent.size() + 1 + (std::ranges::find(m_queue.m_released, this) - m_queue.m_released.begin());
    }
    if (m_state != State::waiting) {
        return std::nullopt;
    }
    const std::size_t index =
        std::ranges::lower_bound(m_user.waiting, m_arrival, {}, &Entry::m_arrival) - m_user.waiting.begin();
    const auto rank = m_user.rank_of(index);
    std::size_t position = sent.size() + m_queue.m_released.size() + index + 1;
    for (const auto& [name, user] : m_queue.m_users) {
        position += &user != &m_user ? user.count_ranked_below(rank) : 0;
    }
    return position;
}

std::pair<Millis, std::uint64_t> FairQueue::User::rank_of(std::size_t index) const {
    return {time.expected_after(ahead + index), waiting[index]->m_arrival};
}

std::size_t FairQueue::User::count_ranked_below(std::pair<Millis, std::uint64_t> rank) const {
    const Millis lead = rank.first - time.expected_after(ahead);
    const std::size_t rounds = std::max(lead, Millis(0)) / time.expected_per_job();
    return rounds >= waiting.size() ? waiting.size() : rounds + (rank_of(rounds) < rank ? 1 : 0);
}

void FairQueue::update() {
    std::optional<Millis> least_of_waiting;
    Millis most = m_least_time;
    for (const auto& [name, user] : m_users) {
        const Millis had = user.time.had();
        most = std::max(most, had);
        if (user.wants_runner()) {
            least_of_waiting = std::min(had, least_of_waiting.value_or(had));
        }
    }
    // While nobody waits, no user's time is at another's cost, so all start level again.
    m_least_time = std::max(m_least_time, least_of_waiting.value_or(most));
    std::erase_if(m_users, [this](const auto& entry) {
        return entry.second.entries == 0 && entry.second.time.had() <= m_least_time;
    });
    set_aside_passed_runs();
    release_next();
}

std::optional<std::string> FairQueue::take_job_to_recall() {
    Entry* entry = m_is_recalling || m_window.is_overfull() ? find_run_out_of_turn() : nullptr;
    m_is_recalling = entry != nullptr;
    // While runs that were passed still start, the backend only keeps no strict order, and none of them is stuck.
    if (entry == nullptr && !m_set_aside.empty() &&
        steady_now() >= std::max(m_set_aside.begin()->second->m_since, m_last_late_start_at) + k_stuck_for) {
        entry = m_set_aside.begin()->second;
    }
    if (entry == nullptr) {
        return std::nullopt;
    }
    change_state(*entry, State::set_aside, steady_now());
    release_next();
    return entry->m_job_id;
}

void FairQueue::change_state(Entry& entry, State state, SteadyTime since) {
    if (state == State::waiting && !entry.m_user.wants_runner()) {
        entry.m_user.time.raise_to(m_least_time);
    }
    leave(entry);
    entry.m_state = state;
    entry.m_since = since;
    enter(entry);
}

void FairQueue::enter(Entry& entry) {
    User& user = entry.m_user;
    switch (entry.m_state) {
    case State::outside:
        break;
    case State::waiting:
        user.waiting.insert(std::ranges::lower_bound(user.waiting, entry.m_arrival, {}, &Entry::m_arrival), &entry);
        ++m_waiting;
        entry.m_time_blocked -= time_full();
        break;
    case State::released:
        m_released.push_back(&entry);
        ++user.ahead;
        entry.m_released.notify();
        break;
    case State::sent:
        m_sent[{entry.m_since, entry.m_arrival}] = &entry;
        ++user.ahead;
        break;
    case State::set_aside:
        m_set_aside[{entry.m_since, entry.m_arrival}] = &entry;
        break;
    case State::running:
        user.time.note_started(entry.m_since);
        ++m_running;
        break;
    }
}

void FairQueue::leave(Entry& entry) {
    User& user = entry.m_user;
    switch (entry.m_state) {
    case State::outside:
        break;
    case State::waiting:
        user.waiting.erase(std::ranges::lower_bound(user.waiting, entry.m_arrival, {}, &Entry::m_arrival));
        --m_waiting;
        entry.m_time_blocked += time_full();
        break;
    case State::released:
        std::erase(m_released, &entry);
        --user.ahead;
        break;
    case State::sent:
        m_sent.erase({entry.m_since, entry.m_arrival});
        --user.ahead;
        break;
    case State::set_aside:
        m_set_aside.erase({entry.m_since, entry.m_arrival});
        break;
    case State::running:
        user.time.note_ended(entry.m_since);
        --m_running;
        break;
    }
}

void FairQueue::release_next() {
    m_window.update({.queued = m_sent.size(),
                     .running = m_running,
                     .oldest_sent_at = m_sent.empty() ? SteadyTime() : m_sent.begin()->second->m_since});
    const std::size_t room = m_window.room();
    while (m_waiting > 0 && m_released.size() < std::min(room, k_most_released)) {
        Entry* next = nullptr;
        std::pair<Millis, std::uint64_t> lowest{Millis::max(), 0};
        for (const auto& [name, user] : m_users) {
            if (!user.waiting.empty() && user.rank_of(0) < lowest) {
                lowest = user.rank_of(0);
                next = user.waiting.front();
            }
        }
        change_state(*next, State::released, steady_now());
    }
    if (m_full_since.has_value() != (room == 0)) {
        m_time_full = time_full();
        m_full_since = room == 0 ? std::optional(steady_now()) : std::nullopt;
    }
}

// A prompt start shows that a runner was free, so a much older run that is still queued is not waiting for one.
void FairQueue::set_aside_passed_runs() {
    if (!m_prompt_start || steady_now() < m_prompt_start->seen_at + k_poll_margin) {
        return;
    }
    while (!m_sent.empty() && m_sent.begin()->second->m_since + k_order_margin < m_prompt_start->sent_at) {
        change_state(*m_sent.begin()->second, State::set_aside, steady_now());
        m_window.note_stuck_runs();
    }
    m_prompt_start.reset();
}

// Returns the newest run beyond the window that has a run of its own user before it, and a job of another behind it.
// The newest is the least likely to start while it is being cancelled.
FairQueue::Entry* FairQueue::find_run_out_of_turn() const {
    std::map<const User*, std::size_t> runs_left;
    for (const auto& [key, entry] : m_sent) {
        ++runs_left[&entry->m_user];
    }
    std::set<const User*> behind;
    for (const auto& [name, user] : m_users) {
        if (!user.waiting.empty()) {
            behind.insert(&user);
        }
    }
    auto run = m_sent.rbegin();
    for (std::size_t place = m_sent.size(); place > m_window.size(); --place, ++run) {
        const User* user = &run->second->m_user;
        behind.insert(user);
        if (--runs_left[user] > 0 && behind.size() > 1) {
            return run->second;
        }
    }
    return nullptr;
}

Millis FairQueue::time_full() const {
    return m_time_full + (m_full_since ? std::chrono::floor<Millis>(steady_now() - *m_full_since) : Millis(0));
}

}  // namespace kernelpad::service
