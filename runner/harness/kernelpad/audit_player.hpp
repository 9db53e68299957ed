#pragma once

#include <chrono>
#include <memory>
#include <thread>
#include <vector>

#include "audit_link.hpp"

namespace kernelpad::harness::detail {

// Calls the kernel on Buffers that lie in the shared block, so it copies neither an input nor an output.
template <Problem P>
class Player {
public:
    Player(AuditLink link, const std::vector<Case>& cases) : m_link(link), m_cases(cases) {}

    [[noreturn]] void play() {
        while (true) {
            get_ready();
            await_start();
            if (m_round.is_gated) {
                device::call_on_stream([](void* self) { static_cast<Player*>(self)->await_gate(); }, this);
            }
            if (m_round.delay_ns != 0) {
                device::call_on_stream([](void* self) { static_cast<Player*>(self)->delay(); }, this);
            }
            for (std::size_t call = 0; call < m_round.calls; ++call) {
                if (!m_round.is_idle) {
                    m_problems[call].problem->run();
                }
                // Behind the gate nothing may wait for the device. Otherwise a kernel's other streams are waited for.
                if (!m_round.is_gated) {
                    device::wait();
                }
            }
            if (m_round.is_gated) {
                m_link.signal();
                device::wait();
            }
            m_link.signal();
        }
    }

private:
    void get_ready() {
        const Announcement last = m_round;
        int descriptor = -1;
        m_link.receive(&m_round, sizeof m_round, &descriptor);
        if (m_round.new_block_bytes != 0 || m_round.case_number != last.case_number) {
            m_problems.clear();
        }
        if (m_round.new_block_bytes != 0) {
            m_block.reset();
            m_block = std::make_unique<device::SharedBlock>(m_round.new_block_bytes, descriptor);
            std::uint64_t mark = 0;
            device::download(&mark, m_block->data(), sizeof mark);
            if (mark != m_round.decoy_seed) {
                throw Fatal(Exit::device_failed, "the device cannot share memory: the block lacks the referee's mark");
            }
        }
        while (!m_round.is_idle && m_problems.size() < m_round.calls) {
            char* row = m_block->data() + k_first_row + (m_problems.size() * m_round.row_bytes);
            m_problems.emplace_back(m_cases.at(m_round.case_number), m_round.decoy_seed, row);
        }
        device::wait();
    }

    void await_start() const {
        const int cpu = ::sched_getcpu();
        const StayOnCpu stay(cpu);
        m_link.send(&cpu, sizeof cpu);
        m_link.await_signal();
    }

    // The runtime calls these on a thread of its own, where nothing may be thrown.
    void await_gate() const noexcept {
        try {
            m_link.await_signal();
        } catch (const AuditLink::Closed&) {  // NOLINT(bugprone-empty-catch): the main thread finds that out too.
        }
    }
    void delay() const noexcept { std::this_thread::sleep_for(std::chrono::nanoseconds(m_round.delay_ns)); }

    AuditLink m_link;
    const std::vector<Case>& m_cases;
    Announcement m_round;
    std::unique_ptr<device::SharedBlock> m_block;
    std::vector<StagedProblem<P>> m_problems;
};

}  // namespace kernelpad::harness::detail
