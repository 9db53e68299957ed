#pragma once

#include <deque>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "common/async/async.hpp"

namespace kernelpad::service {

// The jobs that wait for one GPU. Users take turns, and each user's jobs go in the order they came.
//
// A backend's own queue is first come, first served. So the line lets out only a few more jobs than the runners have
// taken of late, and keeps the rest where a newcomer can pass them.
class Line {
public:
    enum class Step {
        aside,    // Running, over, or between two tries.
        waiting,  // For its turn.
        called,   // It has the turn, and has not left yet.
        sent,     // In the backend's queue, or maybe so.
    };

    // One job's standing, from its arrival to its end.
    class Place {
    public:
        Place(Line& line, const std::string& user) : m_line(line), m_user(user), m_arrival(++line.m_arrivals) {}
        Place(const Place&) = delete;
        Place& operator=(const Place&) = delete;
        ~Place();

        [[nodiscard]] Step step() const { return m_step; }
        void move_to(Step step);
        // Steps aside, and counts as a sign that the runners have room.
        void note_taken();

        // Returns once it waits no more, on the stop, or when it has been held back for so long.
        Async<> wait(Millis patience, StopSignal& stop);
        // How long it has waited for no other reason than that the runners took no more.
        [[nodiscard]] Millis held_back() const;
        // 1 if it is the next to leave. Nothing once it has.
        [[nodiscard]] std::optional<std::size_t> position() const;

    private:
        friend Line;

        Line& m_line;
        const std::string& m_user;
        std::uint64_t m_arrival;
        Step m_step = Step::aside;
        // While it waits, less the line's time_full() at its entry.
        Millis m_held_back{};
        Wakeup m_called;
    };

    // With 0 the backend's queue is not kept short.
    explicit Line(std::size_t runs_ahead) : m_runs_ahead(runs_ahead) {}

private:
    struct User {
        std::string name;
        // By arrival. Never empty.
        std::deque<Place*> places;
    };

    void enter(Place& place, Step step);
    void leave(Place& place);
    void call_next();
    [[nodiscard]] std::size_t room();
    [[nodiscard]] Millis time_full() const;

    std::size_t m_runs_ahead;
    std::uint64_t m_arrivals = 0;
    // In the order of their next turns.
    std::list<User> m_users;
    std::string m_last_called;
    std::vector<Place*> m_called;
    std::size_t m_sent = 0;
    std::deque<SteadyTime> m_takes;
    Millis m_time_full{};
    std::optional<SteadyTime> m_full_since;
};

}  // namespace kernelpad::service
