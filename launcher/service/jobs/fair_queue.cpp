#include "launcher/service/jobs/fair_queue.hpp"

#include <algorithm>

namespace kernelpad::service {
namespace {

// Two jobs are released at a time, so that the next payload is encoded during a dispatch. A new user cannot pass a job
// that has been released, so there are no more.
constexpr std::size_t k_most_released = 2;
constexpr Millis k_shortest_wait{1000};

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): cancelling a timer cannot fail
FairQueue::Entry::~Entry() {
    move_to(State::outside);
}

void FairQueue::Entry::move_to(State state) {
    if (state != m_state) {
        m_queue.leave(*this);
        m_queue.enter(*this, state);
        m_queue.release_next();
    }
}

void FairQueue::Entry::note_started() {
    if (m_state == State::sent) {
        m_queue.m_window.note_run_started();
    }
    move_to(State::outside);
}

Async<> FairQueue::Entry::wait(Millis timeout, StopSignal& stop) {
    while (m_state == State::waiting && !stop.is_requested() && time_blocked() < timeout) {
        co_await sleep_until(steady_now() + std::max(timeout - time_blocked(), k_shortest_wait), &stop, &m_released);
    }
}

Millis FairQueue::Entry::time_blocked() const {
    return m_time_blocked + (m_state == State::waiting ? m_queue.time_full() : Millis(0));
}

std::optional<std::size_t> FairQueue::Entry::position() const {
    if (m_state == State::released) {
        return 1 + (std::ranges::find(m_queue.m_released, this) - m_queue.m_released.begin());
    }
    if (m_state != State::waiting) {
        return std::nullopt;
    }
    const auto own = std::ranges::find(m_queue.m_users, m_user, &User::name);
    // When this job is released, its user and those before have been served in this many rounds. The users after them
    // have been served in one round fewer.
    std::size_t rounds =
        1 + (std::ranges::lower_bound(own->entries, m_arrival, {}, &Entry::m_arrival) - own->entries.begin());
    std::size_t position = m_queue.m_released.size();
    for (const User& user : m_queue.m_users) {
        position += std::min(rounds, user.entries.size());
        rounds -= &user == &*own ? 1 : 0;
    }
    return position;
}

void FairQueue::enter(Entry& entry, State state) {
    entry.m_state = state;
    if (state == State::waiting) {
        auto user = std::ranges::find(m_users, entry.m_user, &User::name);
        if (user == m_users.end()) {
            // A new user goes before the one who has just been served.
            const bool passes_last = !m_users.empty() && m_users.back().name == m_last_served;
            user = m_users.insert(passes_last ? std::prev(m_users.end()) : m_users.end(), {.name = entry.m_user});
        }
        user->entries.insert(std::ranges::lower_bound(user->entries, entry.m_arrival, {}, &Entry::m_arrival), &entry);
        entry.m_time_blocked -= time_full();
    } else if (state == State::released) {
        m_released.push_back(&entry);
        entry.m_released.notify();
    } else if (state == State::sent) {
        ++m_sent;
    }
}

void FairQueue::leave(Entry& entry) {
    if (entry.m_state == State::waiting) {
        const auto user = std::ranges::find(m_users, entry.m_user, &User::name);
        user->entries.erase(std::ranges::lower_bound(user->entries, entry.m_arrival, {}, &Entry::m_arrival));
        if (user->entries.empty()) {
            m_users.erase(user);
        }
        entry.m_time_blocked += time_full();
    } else if (entry.m_state == State::released) {
        std::erase(m_released, &entry);
    } else if (entry.m_state == State::sent) {
        --m_sent;
    }
}

void FairQueue::release_next() {
    const std::size_t room = m_window.room(m_sent);
    while (!m_users.empty() && m_released.size() < std::min(room, k_most_released)) {
        Entry& next = *m_users.front().entries.front();
        m_last_served = next.m_user;
        m_users.splice(m_users.end(), m_users, m_users.begin());
        leave(next);
        enter(next, State::released);
    }
    if (m_full_since.has_value() != (room == 0)) {
        m_time_full = time_full();
        m_full_since = room == 0 ? std::optional(steady_now()) : std::nullopt;
    }
}

Millis FairQueue::time_full() const {
    return m_time_full + (m_full_since ? std::chrono::floor<Millis>(steady_now() - *m_full_since) : Millis(0));
}

}  // namespace kernelpad::service
