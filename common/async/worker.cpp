#include "common/async/worker.hpp"

#include <boost/asio/this_coro.hpp>

#include "common/base/error.hpp"

namespace kernelpad {

Async<> Worker::run(std::function<void(Worker&)> work) {
    Worker worker(co_await asio::this_coro::executor);
    const std::function<void()> bound = [&] { work(worker); };

    // in_background() does not use the cancellation slot, and Asio clears the slot when that call completes.
    asio::cancellation_slot slot = (co_await asio::this_coro::cancellation_state).slot();
    if (slot.is_connected()) {
        slot.assign([&worker](asio::cancellation_type /*type*/) {
            worker.m_is_cancelled = true;
            worker.m_stop.request();
        });
    }
    try {
        co_await in_background(bound);
    } catch (...) {
        // If the thread could not be started, Asio has not cleared the slot.
        slot.clear();
        throw;
    }
}

void Worker::await(Async<> step) {
    bool is_done = false;
    block_on(m_executor, store_result(run_until(std::move(step), k_never, &m_stop), is_done));
    throw_if_cancelled();
}

void Worker::throw_if_cancelled() const {
    if (m_is_cancelled) {
        throw Error(ErrorKind::interrupted, "interrupted");
    }
}

}  // namespace kernelpad
