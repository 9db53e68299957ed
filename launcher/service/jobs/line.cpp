#include "launcher/service/jobs/line.hpp"

#include <algorithm>

namespace kernelpad::service {
namespace {

// One is made ready while the other leaves. Each further one would be ahead of any newcomer.
constexpr std::size_t k_most_called = 2;
// Longer than it takes to learn that a run has started, or the runners would stand idle meanwhile.
constexpr std::chrono::seconds k_memory_of_takes{15};
constexpr Millis k_shortest_wait{1000};

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): cancelling a timer cannot fail
Line::Place::~Place() {
    move_to(Step::aside);
}

void Line::Place::move_to(Step step) {
    if (step != m_step) {
        m_line.leave(*this);
        m_line.enter(*this, step);
        m_line.call_next();
    }
}

void Line::Place::note_taken() {
    if (m_step == Step::sent) {
        m_line.m_takes.push_back(steady_now());
    }
    move_to(Step::aside);
}

Async<> Line::Place::wait(Millis patience, StopSignal& stop) {
    while (m_step == Step::waiting && !stop.is_requested() && held_back() < patience) {
        co_await sleep_until(steady_now() + std::max(patience - held_back(), k_shortest_wait), &stop, &m_called);
    }
}

Millis Line::Place::held_back() const {
    return m_held_back + (m_step == Step::waiting ? m_line.time_full() : Millis(0));
}

std::optional<std::size_t> Line::Place::position() const {
    if (m_step == Step::called) {
        return 1 + (std::ranges::find(m_line.m_called, this) - m_line.m_called.begin());
    }
    if (m_step != Step::waiting) {
        return std::nullopt;
    }
    const auto own = std::ranges::find(m_line.m_users, m_user, &User::name);
    // Users before its own have one more turn by then than those after.
    std::size_t turns =
        1 + (std::ranges::lower_bound(own->places, m_arrival, {}, &Place::m_arrival) - own->places.begin());
    std::size_t position = m_line.m_called.size();
    for (const User& user : m_line.m_users) {
        position += std::min(turns, user.places.size());
        turns -= &user == &*own ? 1 : 0;
    }
    return position;
}

void Line::enter(Place& place, Step step) {
    place.m_step = step;
    if (step == Step::waiting) {
        auto user = std::ranges::find(m_users, place.m_user, &User::name);
        if (user == m_users.end()) {
            // A newcomer goes before whoever has only just had a turn.
            const bool passes_last = !m_users.empty() && m_users.back().name == m_last_called;
            user = m_users.insert(passes_last ? std::prev(m_users.end()) : m_users.end(), {.name = place.m_user});
        }
        user->places.insert(std::ranges::lower_bound(user->places, place.m_arrival, {}, &Place::m_arrival), &place);
        place.m_held_back -= time_full();
    } else if (step == Step::called) {
        m_called.push_back(&place);
        place.m_called.notify();
    } else if (step == Step::sent) {
        ++m_sent;
    }
}

void Line::leave(Place& place) {
    if (place.m_step == Step::waiting) {
        const auto user = std::ranges::find(m_users, place.m_user, &User::name);
        user->places.erase(std::ranges::lower_bound(user->places, place.m_arrival, {}, &Place::m_arrival));
        if (user->places.empty()) {
            m_users.erase(user);
        }
        place.m_held_back += time_full();
    } else if (place.m_step == Step::called) {
        std::erase(m_called, &place);
    } else if (place.m_step == Step::sent) {
        --m_sent;
    }
}

void Line::call_next() {
    const std::size_t free = room();
    while (!m_users.empty() && m_called.size() < std::min(free, k_most_called)) {
        Place& next = *m_users.front().places.front();
        m_last_called = next.m_user;
        m_users.splice(m_users.end(), m_users, m_users.begin());
        leave(next);
        enter(next, Step::called);
    }
    if (m_full_since.has_value() != (free == 0)) {
        m_time_full = time_full();
        m_full_since = free == 0 ? std::optional(steady_now()) : std::nullopt;
    }
}

// For how many more the backend's queue has room.
std::size_t Line::room() {
    while (!m_takes.empty() && m_takes.front() + k_memory_of_takes <= steady_now()) {
        m_takes.pop_front();
    }
    const std::size_t size = m_runs_ahead + m_takes.size();
    return m_runs_ahead == 0 ? SIZE_MAX : size - std::min(size, m_sent);
}

Millis Line::time_full() const {
    return m_time_full + (m_full_since ? std::chrono::floor<Millis>(steady_now() - *m_full_since) : Millis(0));
}

}  // namespace kernelpad::service
