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

// All coroutines are built from these few tools. They run on the one thread of an event loop, so they need no locks.
// Work that blocks goes through in_background().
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
// Returns a random number from 0 to 1, which spreads out the retries of many callers.
[[nodiscard]] double jitter();

// Tests use this to skip waits. While it exists, the two clocks above stand still, and jump to the next deadline
// whenever the event loop and its background threads are idle. jitter() follows the seed, so that a failure can be
// reproduced. Sockets and block_on() still use real time.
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

// Asks a piece of work to stop.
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

// A counting semaphore for coroutines. Permits are granted in the order in which they were asked for.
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
    // Takes one unit, or returns an empty permit where acquire() would wait.
    [[nodiscard]] Permit try_acquire();

private:
    struct Waiter;
    void admit_waiters();

    std::size_t m_size;
    std::size_t m_free;
    std::deque<std::weak_ptr<Waiter>> m_waiters;
    std::shared_ptr<void> m_life = std::make_shared<bool>();
};

// Cancels `work` at the deadline or the stop, and lets it unwind. Returns false if it was cancelled.
Async<bool> run_until(Async<> work, SteadyTime deadline, StopSignal* stop = nullptr);

// Starts `work` and does not wait for it. It must own what it uses. What it throws comes out of EventLoop::run().
void spawn(const Executor& executor, Async<> work);

// Calls `work` on a thread of its own and passes on what it throws. It cannot be cancelled.
Async<> in_background(std::function<void()> work);

// A background thread calls this to run `work` on the event loop and wait for it.
void block_on(const Executor& executor, Async<> work);

// Adapts a coroutine that returns a value to the functions above, which take none.
template <typename T, typename Target>
Async<> store_result(Async<T> work, Target& target) {
    target = co_await std::move(work);
}

// Runs coroutines for ordinary code. Declare it before everything that uses its executor.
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
