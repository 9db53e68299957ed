#pragma once

#include <cstdint>

#include "common/async/async.hpp"

namespace kernelpad::http {

// Bounds the memory that request bodies hold together. Bytes count as they arrive and not as they are announced, so
// a slow client holds only what it has sent. When the budget is spent one body may go on, or all could wait for each
// other; the rest pause until memory is given back.
class BodyBudget {
public:
    explicit BodyBudget(std::uint64_t bytes) : m_size(bytes) {}

    // What one body holds, for as long as this lives.
    class Share {
    public:
        explicit Share(BodyBudget& budget) : m_budget(budget) {}
        Share(const Share&) = delete;
        Share& operator=(const Share&) = delete;
        ~Share();

        // False if there was no room by the deadline. A small body never waits.
        Async<bool> grow_to(std::uint64_t bytes, SteadyTime deadline);

    private:
        BodyBudget& m_budget;
        std::uint64_t m_bytes = 0;
    };

private:
    std::uint64_t m_size;
    std::uint64_t m_used = 0;
    const Share* m_overdrawer = nullptr;
    Wakeup m_given_back;
};

}  // namespace kernelpad::http
