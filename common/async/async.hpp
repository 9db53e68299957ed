#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <boost/asio/awaitable.hpp>

#include "common/base/clock.hpp"

namespace boost::asio {
class io_context;  // NOLINT(*-naming)
}

// The few tools that all coroutines here are built from. Everything runs on the one thread of an event loop,
// so nothing needs a lock; work that blocks goes through in_background().
namespace kernelpad {

namespace asio = boost::asio;

template <typename T = void>
using Async = asio::awaitable<T>;
using Executor = asio::any_io_executor;

using Millis = std::chrono::milliseconds;
using SteadyTime = std::chrono::steady_clock::time_point;
inline constexpr SteadyTime k_never = SteadyTime::max();

[[nodiscard]] SteadyTime steady_now();
[[nodiscard]] WallTime wall_now();
// From 0 to 1, at random, to spread out the waits of many callers.
[[nodiscard]] double jitter();

// For tests. While one lives, the two clocks above stand still, and jump to the next deadline whenever the event loop
// has nothing else to do and no other thread works for it. jitter() follows the seed, so that a failure can be
// repeated. Sockets and block_on() know nothing of it.
class FakeClock {
public:
    explicit FakeClock(std::uint64_t seed);
    FakeClock(const FakeClock&) = delete;
    FakeClock& operator=(const FakeClock&) = delete;
    ~FakeClock();
};

class StopSignal;
class Wakeup;

// Ends early once `stop` is requested or `wakeup` is notified.
Async<> sleep_until(SteadyTime deadline, StopSignal* stop = nullptr, Wakeup* wakeup = nullptr);
Async<> sleep_for(Millis time);

// A condition variable for coroutines: check the condition again after each wait.
class Wakeup {
public:
    Async<> wait(SteadyTime deadline = k_never) { return sleep_until(deadline, nullptr, this); }
    void notify();

private:
    friend Async<> sleep_until(SteadyTime deadline, StopSignal* stop, Wakeup* wakeup);
    struct Sleeper;
    std::vector<std::weak_ptr<Sleeper>> m_sleepers;
};

// Asks a piece of work to wind up.
class StopSignal {
public:
    void request();
    [[nodiscard]] bool is_requested() const { return m_requested; }
    // Returns on the request or at the deadline.
    Async<> wait(SteadyTime deadline = k_never) { return sleep_until(deadline, this); }

private:
    friend Async<> sleep_until(SteadyTime deadline, StopSignal* stop, Wakeup* wakeup);
    bool m_requested = false;
    Wakeup m_wakeup;
};

// Lets only so many coroutines in at a time, in the order they came.
class Semaphore {
public:
    struct Release {
        std::size_t units;
        // An event loop that ends destroys its coroutines in any order, so a permit may outlive its semaphore.
        std::weak_ptr<void> life;
        void operator()(Semaphore* semaphore) const;
    };
    using Permit = std::unique_ptr<Semaphore, Release>;

    explicit Semaphore(std::size_t units) : m_size(units), m_free(units) {}
    // Asking for more units than there are takes them all.
    Async<Permit> acquire(std::size_t units = 1);
    // One unit, or an empty permit where acquire() would wait.
    [[nodiscard]] Permit try_acquire();

private:
    struct Waiter;
    void admit_waiters();

    std::size_t m_size;
    std::size_t m_free;
    std::deque<std::weak_ptr<Waiter>> m_waiters;
    std::shared_ptr<void> m_life = std::make_shared<bool>();
};

// Cancels `work` at the deadline or the stop, and lets it unwind. False if it was cut short.
Async<bool> run_until(Async<> work, SteadyTime deadline, StopSignal* stop = nullptr);

// Lets `work` run beside its caller. It must own what it uses; what it throws comes out of the event loop.
void spawn(const Executor& executor, Async<> work);

// Calls `work` on a thread of its own and passes on what it throws. It cannot be cancelled.
Async<> in_background(std::function<void()> work);

// For that thread: has the event loop do `work`, and waits for it.
void block_on(const Executor& executor, Async<> work);

// Turns work with a value into work for the functions above.
template <typename T, typename Target>
Async<> store_result(Async<T> work, Target& target) {
    target = co_await std::move(work);
}

// The way from ordinary code into coroutines. Declare it before everything that uses its executor.
class EventLoop {
public:
    EventLoop();
    ~EventLoop();

    [[nodiscard]] Executor executor() const;

    // Returns when `work` is done, even if what it spawned is not.
    void run(Async<> work);

    template <typename T>
    T run(Async<T> work) {
        std::optional<T> result;
        run(store_result(std::move(work), result));
        return *std::move(result);
    }

    // Calls `handler` in the loop for each interrupt from now on; see interrupts.hpp.
    void on_interrupt(std::function<void()> handler);

private:
    std::unique_ptr<asio::io_context> m_context;
};

}  // namespace kernelpad
