#pragma once

#include <cstdint>
#include <memory>

#include "common/async/async.hpp"
#include "common/base/limits.hpp"

namespace kernelpad {

// Bounds the memory that coroutines hold together, when each learns only step by step how much it needs. One
// reservation at a time may exceed the budget, since otherwise all could be waiting for each other to finish.
class MemoryBudget {
    struct State;

public:
    // A reservation of up to `small_bytes` never waits and is not counted, so large work holds up no ordinary work.
    explicit MemoryBudget(std::uint64_t bytes, std::uint64_t small_bytes = 256 * k_kib);

    // The bytes that one coroutine holds. They are given back when this is destroyed.
    class Reservation {
    public:
        explicit Reservation(MemoryBudget& budget) : m_state(budget.m_state) {}
        Reservation(const Reservation&) = delete;
        Reservation& operator=(const Reservation&) = delete;
        ~Reservation() { release(); }

        // Waits until the reservation can hold `bytes` in all. Returns false if the deadline came first.
        Async<bool> grow_to(std::uint64_t bytes, SteadyTime deadline = k_never);
        void shrink_to(std::uint64_t bytes) noexcept;
        void release() noexcept { shrink_to(0); }

    private:
        // The state is shared because an event loop that ends destroys its coroutines in any order.
        std::shared_ptr<State> m_state;
        std::uint64_t m_bytes = 0;
    };

private:
    std::shared_ptr<State> m_state;
};

}  // namespace kernelpad
