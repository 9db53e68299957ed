#pragma once

#include <deque>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "launcher/service/jobs/backend_window.hpp"

namespace kernelpad::service {

// The jobs that wait to be sent to one GPU. Users are served round-robin, and each user's jobs in the order they came.
// A job is released when the BackendWindow has room for it.
class FairQueue {
public:
    enum class State {
        outside,   // The job is running, is over, or pauses between two tries.
        waiting,   // The job waits to be released.
        released,  // The job may be sent, and has not been sent yet.
        sent,      // The job is in the backend's queue, or may be.
    };

    // One job's place in the queue. It lasts from the job's arrival to its end, so a retry keeps the order of arrival.
    class Entry {
    public:
        Entry(FairQueue& queue, const std::string& user)
            : m_queue(queue), m_user(user), m_arrival(++queue.m_arrivals) {}
        Entry(const Entry&) = delete;
        Entry& operator=(const Entry&) = delete;
        ~Entry();

        [[nodiscard]] State state() const { return m_state; }
        void move_to(State state);
        // Leaves the queue because a runner has started the job, which widens the window.
        void note_started();

        // Returns when the job is released, on the stop, or when time_blocked() reaches `timeout`.
        Async<> wait(Millis timeout, StopSignal& stop);
        // Returns how long the job has waited while the window was full. Only that counts towards its queue timeout.
        [[nodiscard]] Millis time_blocked() const;
        // Returns 1 for the next job to be sent, and nothing for a job that has been sent.
        [[nodiscard]] std::optional<std::size_t> position() const;

    private:
        friend FairQueue;

        FairQueue& m_queue;
        const std::string& m_user;
        std::uint64_t m_arrival;
        State m_state = State::outside;
        // The queue's time_full() is subtracted from this when the job begins to wait, and added when it stops.
        Millis m_time_blocked{};
        Wakeup m_released;
    };

    explicit FairQueue(std::size_t runs_ahead) : m_window(runs_ahead) {}

private:
    struct User {
        std::string name;
        // The user's waiting jobs are in the order of their arrival. There is always at least one.
        std::deque<Entry*> entries;
    };

    void enter(Entry& entry, State state);
    void leave(Entry& entry);
    void release_next();
    // Returns the total time for which the window has been full.
    [[nodiscard]] Millis time_full() const;

    BackendWindow m_window;
    std::uint64_t m_arrivals = 0;
    // The user at the front is served next.
    std::list<User> m_users;
    std::string m_last_served;
    std::vector<Entry*> m_released;
    std::size_t m_sent = 0;
    Millis m_time_full{};
    std::optional<SteadyTime> m_full_since;
};

}  // namespace kernelpad::service
