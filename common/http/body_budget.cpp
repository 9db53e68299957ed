#include "common/http/body_budget.hpp"

#include "common/base/limits.hpp"

namespace kernelpad::http {
namespace {

constexpr std::uint64_t k_small_body_bytes = 16 * k_kib;

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): cancelling a timer cannot fail
BodyBudget::Share::~Share() {
    if (m_budget.m_overdrawer == this) {
        m_budget.m_overdrawer = nullptr;
    }
    if (m_bytes > 0) {
        m_budget.m_used -= m_bytes;
        m_budget.m_given_back.notify();
    }
}

Async<bool> BodyBudget::Share::grow_to(std::uint64_t bytes, SteadyTime deadline) {
    m_budget.m_used += bytes - std::exchange(m_bytes, bytes);
    while (m_bytes > k_small_body_bytes && m_budget.m_used > m_budget.m_size && m_budget.m_overdrawer != this) {
        if (m_budget.m_overdrawer == nullptr) {
            m_budget.m_overdrawer = this;
        } else if (steady_now() < deadline) {
            co_await m_budget.m_given_back.wait(deadline);
        } else {
            co_return false;
        }
    }
    co_return true;
}

}  // namespace kernelpad::http
