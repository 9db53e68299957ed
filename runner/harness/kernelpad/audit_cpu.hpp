#pragma once

#include <sched.h>

namespace kernelpad::harness::detail {

// Keeps this thread on that CPU while it lives, if the thread may use it. runner/audit/session.hpp says why.
class StayOnCpu {
public:
    explicit StayOnCpu(int cpu) {
        cpu_set_t one{};
        CPU_SET(cpu, &one);
        m_has_moved = ::sched_getaffinity(0, sizeof m_allowed, &m_allowed) == 0 && CPU_ISSET(cpu, &m_allowed) &&
                      ::sched_setaffinity(0, sizeof one, &one) == 0;
    }
    StayOnCpu(const StayOnCpu&) = delete;
    StayOnCpu& operator=(const StayOnCpu&) = delete;
    ~StayOnCpu() {
        if (m_has_moved) {
            ::sched_setaffinity(0, sizeof m_allowed, &m_allowed);
        }
    }

private:
    cpu_set_t m_allowed{};
    bool m_has_moved = false;
};

}  // namespace kernelpad::harness::detail
