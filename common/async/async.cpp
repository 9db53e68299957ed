#include "common/async/async.hpp"

#include <future>
#include <map>
#include <random>
#include <stdexcept>
#include <thread>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/deferred.hpp>
#include <boost/asio/experimental/parallel_group.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_awaitable.hpp>

#include "common/async/serial_thread.hpp"
#include "common/base/interrupts.hpp"

namespace kernelpad {
namespace {

using Completion = std::function<void(const std::exception_ptr&)>;

struct FakeTime {
    std::mt19937_64 random;
    SteadyTime now = std::chrono::steady_clock::now();
    // The wall clock starts on a whole second, since times that are stored as text lose their fraction.
    WallTime::duration wall_offset =
        std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now()).time_since_epoch() -
        now.time_since_epoch();
    std::multimap<SteadyTime, std::weak_ptr<asio::steady_timer>> deadlines;
    // Each entry stands for work on another thread, and is filled in with its continuation when that work is done.
    // The continuations run in the order the work was started, so a test does not depend on which thread is quicker.
    std::deque<std::shared_ptr<std::function<void()>>> threads;

    void run(asio::io_context& context) {
        while (context.poll(), !context.stopped()) {
            if (!threads.empty() && *threads.front()) {
                asio::post(context, std::move(*threads.front()));
                threads.pop_front();
            } else if (!threads.empty()) {
                context.run_one();
            } else if (deadlines.empty()) {
                throw std::logic_error("every coroutine waits for something that cannot happen");
            } else if (const auto next = deadlines.extract(deadlines.begin());
                       const auto timer = next.mapped().lock()) {
                now = std::max(now, next.key());
                timer->cancel();
            }
        }
    }
};

std::optional<FakeTime> fake_time;

// co_spawn compiles slowly, so all detached work shares this one instantiation.
void start_coroutine(const Executor& executor, Async<> work, Completion done) {
    asio::co_spawn(executor, std::move(work), std::move(done));
}

void rethrow_any(const std::exception_ptr& error) {
    if (error) {
        std::rethrow_exception(error);
    }
}

// The coroutine's frame keeps the listener alive for as long as the event loop exists.
Async<> keep_listening([[maybe_unused]] std::unique_ptr<InterruptListener> listener) {
    co_await sleep_until(k_never);
}

// `start` has another thread call the task that it is given.
template <typename Start>
Async<> on_other_thread(Start start, std::function<void()> work) {
    const Executor executor = co_await asio::this_coro::executor;
    std::exception_ptr error;
    // The work guard is released on the loop's thread, so that the other thread never touches a destroyed loop.
    const Executor kept_running = asio::prefer(executor, asio::execution::outstanding_work.tracked);
    const auto hand_over = [&](auto resume) {
        const auto slot =
            fake_time ? fake_time->threads.emplace_back(std::make_shared<std::function<void()>>()) : nullptr;
        start([&, executor, slot, resume = std::move(resume)]() mutable {
            try {
                work();
            } catch (...) {
                error = std::current_exception();
            }
            if (slot) {
                auto shared = std::make_shared<decltype(resume)>(std::move(resume));
                asio::post(executor, [slot, shared = std::move(shared)] { *slot = [shared] { (*shared)(); }; });
            } else {
                asio::post(executor, std::move(resume));
            }
        });
    };
    auto finished = asio::async_initiate<const asio::use_awaitable_t<>&, void()>(hand_over, asio::use_awaitable);
    co_await std::move(finished);
    rethrow_any(error);
}

}  // namespace

SteadyTime steady_now() {
    return fake_time ? fake_time->now : std::chrono::steady_clock::now();
}

WallTime wall_now() {
    return fake_time ? WallTime(fake_time->now.time_since_epoch() + fake_time->wall_offset)
                     : std::chrono::system_clock::now();
}

double jitter() {
    thread_local std::mt19937_64 random(std::random_device{}());
    return std::uniform_real_distribution()(fake_time ? fake_time->random : random);
}

FakeClock::FakeClock(std::uint64_t seed) {
    fake_time = FakeTime{.random = std::mt19937_64(seed)};
}

FakeClock::~FakeClock() {
    fake_time.reset();
}

struct Wakeup::Sleeper {
    explicit Sleeper(const Executor& executor) : timer(executor) {}
    asio::steady_timer timer;
};

Async<> sleep_until(SteadyTime deadline, StopSignal* stop, Wakeup* wakeup) {
    if (stop != nullptr && stop->is_requested()) {
        co_return;
    }
    const auto sleeper = std::make_shared<Wakeup::Sleeper>(co_await asio::this_coro::executor);
    for (Wakeup* source : {stop != nullptr ? &stop->m_wakeup : nullptr, wakeup}) {
        if (source != nullptr) {
            std::erase_if(source->m_sleepers, [](const auto& other) { return other.expired(); });
            source->m_sleepers.push_back(sleeper);
        }
    }
    sleeper->timer.expires_at(fake_time ? k_never : deadline);
    if (fake_time && deadline != k_never) {
        fake_time->deadlines.emplace(deadline, std::shared_ptr<asio::steady_timer>(sleeper, &sleeper->timer));
    }

    boost::system::error_code woken_early;
    co_await sleeper->timer.async_wait(asio::redirect_error(asio::use_awaitable, woken_early));
    const asio::cancellation_state state = co_await asio::this_coro::cancellation_state;
    if (state.cancelled() != asio::cancellation_type::none) {
        throw boost::system::system_error(asio::error::operation_aborted);
    }
}

void Wakeup::notify() {
    for (const std::weak_ptr<Sleeper>& entry : std::exchange(m_sleepers, {})) {
        if (const std::shared_ptr<Sleeper> sleeper = entry.lock()) {
            sleeper->timer.cancel();
        }
    }
}

void StopSignal::request() {
    m_requested = true;
    m_wakeup.notify();
}

struct Semaphore::Waiter {
    std::size_t units = 0;
    Permit permit;
    Wakeup admitted;
};

void Semaphore::Release::operator()(Semaphore* semaphore) const {
    if (!life.expired()) {
        semaphore->m_free += units;
        semaphore->admit_waiters();
    }
}

Async<Semaphore::Permit> Semaphore::acquire(std::size_t units) {
    auto waiter = std::make_shared<Waiter>();
    waiter->units = std::min(units, m_size);
    m_waiters.push_back(waiter);
    admit_waiters();
    try {
        while (!waiter->permit) {
            co_await waiter->admitted.wait();
        }
    } catch (...) {
        // This waiter was cancelled, and those behind it may need fewer units.
        waiter.reset();
        admit_waiters();
        throw;
    }
    co_return std::move(waiter->permit);
}

Semaphore::Permit Semaphore::try_acquire() {
    if (m_free == 0 || !m_waiters.empty()) {
        return {nullptr, Release{}};
    }
    --m_free;
    return {this, Release{1, m_life}};
}

void Semaphore::admit_waiters() {
    for (; !m_waiters.empty(); m_waiters.pop_front()) {
        if (const std::shared_ptr<Waiter> waiter = m_waiters.front().lock()) {
            if (waiter->units > m_free) {
                return;
            }
            m_free -= waiter->units;
            waiter->permit = Permit(this, Release{waiter->units, m_life});
            waiter->admitted.notify();
        }
    }
}

Async<> sleep_for(Millis time) {
    return sleep_until(steady_now() + time);
}

Async<bool> run_until(Async<> work, SteadyTime deadline, StopSignal* stop) {
    if (stop != nullptr && stop->is_requested()) {
        co_return false;
    }
    // `work || timer` would wait for the first success, and so report a quick failure as a time-out.
    const Executor executor = co_await asio::this_coro::executor;
    auto race =
        asio::experimental::make_parallel_group(asio::co_spawn(executor, std::move(work), asio::deferred),
                                                asio::co_spawn(executor, sleep_until(deadline, stop), asio::deferred));
    auto first = race.async_wait(asio::experimental::wait_for_one(), asio::use_awaitable);
    const auto [order, work_error, sleep_error] = co_await std::move(first);
    rethrow_any(order[0] == 0 ? work_error : sleep_error);
    co_return !work_error;
}

void spawn(const Executor& executor, Async<> work) {
    start_coroutine(executor, std::move(work), rethrow_any);
}

Async<> in_background(std::function<void()> work) {
    std::jthread thread;
    const auto start = [&thread](auto task) { thread = std::jthread(std::move(task)); };
    co_await on_other_thread(start, std::move(work));
}

SerialThread::SerialThread() : m_thread(std::make_unique<asio::thread_pool>(1)) {}

SerialThread::~SerialThread() {
    m_thread->join();
}

Async<> SerialThread::run(std::function<void()> work) {
    return on_other_thread([this](auto task) { asio::post(*m_thread, std::move(task)); }, std::move(work));
}

void block_on(const Executor& executor, Async<> work) {
    const auto outcome = std::make_shared<std::promise<std::exception_ptr>>();
    std::future<std::exception_ptr> done = outcome->get_future();
    start_coroutine(executor, std::move(work),
                    [outcome](const std::exception_ptr& error) { outcome->set_value(error); });
    rethrow_any(done.get());
}

EventLoop::EventLoop() : m_context(std::make_unique<asio::io_context>()) {}

EventLoop::~EventLoop() = default;

Executor EventLoop::executor() const {
    return m_context->get_executor();
}

void EventLoop::run(Async<> work) {
    start_coroutine(executor(), std::move(work), [this](const std::exception_ptr& error) {
        m_context->stop();
        rethrow_any(error);
    });
    m_context->restart();
    if (fake_time) {
        fake_time->run(*m_context);
    } else {
        m_context->run();
    }
}

void EventLoop::on_interrupt(std::function<void()> handler) {
    const auto relay = [loop = executor(), handler = std::move(handler)] { asio::post(loop, handler); };
    spawn(executor(), keep_listening(std::make_unique<InterruptListener>(relay)));
}

}  // namespace kernelpad
