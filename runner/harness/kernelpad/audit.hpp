#pragma once

// The referee and the player of an audit. The runner starts the harness as both, and links the referee without the
// submission. They share only the Buffers that the kernel is given, and only those that it may write come back.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <memory>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include <sys/socket.h>

#include "evaluator.hpp"

namespace kernelpad::harness::detail {

// Every argument of a call, in the registers or on the stack, whatever the function's own type.
struct SpiedCall {
    std::array<std::uint64_t, 16> integers{};
    std::array<double, 8> reals{};
    int count = 0;

    static SpiedCall& last() {
        static SpiedCall call;
        return call;
    }
};

struct SpiedAnswer {
    std::uint64_t integer;
    double real;
};

// In the referee, the linker puts this in the kernel's place. Its answer shows wherever a task would keep it.
extern "C" __attribute__((used)) inline SpiedAnswer kernelpad_spy(
    double r0, double r1, double r2, double r3, double r4, double r5, double r6, double r7, std::uint64_t i0,
    std::uint64_t i1, std::uint64_t i2, std::uint64_t i3, std::uint64_t i4, std::uint64_t i5, std::uint64_t i6,
    std::uint64_t i7, std::uint64_t i8, std::uint64_t i9, std::uint64_t i10, std::uint64_t i11, std::uint64_t i12,
    std::uint64_t i13, std::uint64_t i14, std::uint64_t i15) {
    SpiedCall& call = SpiedCall::last();
    call = {{i0, i1, i2, i3, i4, i5, i6, i7, i8, i9, i10, i11, i12, i13, i14, i15},
            {r0, r1, r2, r3, r4, r5, r6, r7},
            call.count + 1};
    return {0x5A5A5A5A5A5A5A5B, 1.2345678901};
}

// Numbers over the socket that is our stdin.
struct AuditLink {
    struct Closed {};

    static void send(std::vector<std::uint64_t> numbers, int descriptor = -1) {
        numbers.insert(numbers.begin(), numbers.size());
        alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
        iovec bytes{numbers.data(), numbers.size() * sizeof(std::uint64_t)};
        msghdr message{};
        message.msg_iov = &bytes;
        message.msg_iovlen = 1;
        if (descriptor >= 0) {
            message.msg_control = control.data();
            message.msg_controllen = control.size();
            cmsghdr* header = CMSG_FIRSTHDR(&message);
            header->cmsg_len = CMSG_LEN(sizeof(int));
            header->cmsg_level = SOL_SOCKET;
            header->cmsg_type = SCM_RIGHTS;
            std::memcpy(CMSG_DATA(header), &descriptor, sizeof(int));
        }
        if (::sendmsg(0, &message, MSG_NOSIGNAL) < 0) {
            throw Closed();
        }
    }

    static std::vector<std::uint64_t> receive(int* descriptor = nullptr) {
        std::uint64_t count = 0;
        alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
        iovec bytes{&count, sizeof count};
        msghdr message{};
        message.msg_iov = &bytes;
        message.msg_iovlen = 1;
        message.msg_control = descriptor != nullptr ? control.data() : nullptr;
        message.msg_controllen = descriptor != nullptr ? control.size() : 0;
        if (::recvmsg(0, &message, MSG_WAITALL) != sizeof count || (descriptor == nullptr && count != 0)) {
            throw Closed();
        }
        std::vector<std::uint64_t> numbers(count);
        if (descriptor != nullptr) {
            std::memcpy(descriptor, &control[CMSG_LEN(0)], sizeof(int));
            ::recv(0, numbers.data(), count * sizeof count, MSG_WAITALL);
        }
        return numbers;
    }
};

// A problem, with the Buffers that it made.
template <Problem P>
struct Staged {
    Staged(const Case& parameters, std::uint64_t seed) {
        Random random(seed);
        const auto earlier = static_cast<std::ptrdiff_t>(Allocation::all().size());
        problem = std::make_unique<P>(parameters, random);
        buffers.assign(Allocation::all().begin() + earlier, Allocation::all().end());
    }

    [[nodiscard]] std::string contents() const {
        std::string bytes(reinterpret_cast<const char*>(problem.get()), sizeof(P));
        for (const Allocation& buffer : buffers) {
            bytes.resize(bytes.size() + buffer.bytes);
            device::download(&bytes[bytes.size() - buffer.bytes], buffer.memory, buffer.bytes);
        }
        return bytes;
    }

    std::unique_ptr<P> problem;
    std::vector<Allocation> buffers;
};

// Which Buffers are handed over, by their numbers. Each call has a row of them in the shared block.
struct Handover {
    // For each Buffer: 0 if it stays, 1 if it goes to the player, 2 if it also comes back.
    std::vector<std::uint64_t> ways;

    enum class Direction { into_block, out_of_block };

    // Returns the end of the row. Without a block it only measures.
    std::size_t copy(const std::vector<Allocation>& buffers, std::uint64_t least_way, Direction direction, char* block,
                     std::size_t offset) const {
        for (std::size_t i = 0; i < ways.size(); ++i) {
            const Allocation& buffer = buffers.at(i);
            if (ways[i] >= least_way && block != nullptr) {
                direction == Direction::into_block ? device::copy(block + offset, buffer.memory, buffer.bytes)
                                                   : device::copy(buffer.memory, block + offset, buffer.bytes);
            }
            offset += ways[i] > 0 ? (buffer.bytes + 255) / 256 * 256 : 0;
        }
        return offset;
    }
};

template <Problem P>
class Referee {
public:
    // `orders` has `parameters`: a dash, then r or w for a pointer that is read or written, f and d for float and
    // double, or an integer's bytes. It also has the `claimed` nanoseconds, and the `calls` of a round or 0.
    Referee(const Case& parameters, const Case& orders, bool is_idle, const ResultPipe& results)
        : m_case(parameters), m_letters(orders.text("parameters").substr(1)), m_is_idle(is_idle), m_results(results) {
        const std::uint64_t decoy = secret_seed();
        const Clock::time_point began = Clock::now();
        const Staged<P> first(m_case, decoy);
        const double making_ns = nanoseconds_since(began);
        const std::string before = is_idle ? first.contents() : "";
        m_shape = spy_on(first, m_handover);
        const std::size_t row = m_handover.copy(first.buffers, 1, Handover::Direction::into_block, nullptr, 0);
        m_calls = orders.size("calls");
        if (is_idle) {
            if (first.contents() != before) {
                throw std::runtime_error("run() must only call the kernel, and keep nothing that it returns");
            }
            m_results.write("varies",
                            Staged<P>(m_case, secret_seed()).contents().substr(sizeof(P)) != before.substr(sizeof(P))
                                ? "True"
                                : "False");
            // So many that they outweigh the messages, unless making them takes too long.
            const double affordable = std::min({15e6 / making_ns, 16e6 / static_cast<double>(row + 1), 64.0});
            m_calls = static_cast<std::size_t>(std::max(1.0, std::min(3e6 / orders.number("claimed") + 1, affordable)));
            m_results.write("calls", to_text(m_calls));
            m_results.write("plan", to_text(m_calls));
        }
        m_block = std::make_unique<device::SharedBlock>(m_calls * row + sizeof decoy, -1);
        device::upload(m_block->data(), &decoy, sizeof decoy);
        device::wait();
        std::vector<std::uint64_t> setup{decoy, m_calls, m_calls * row + sizeof decoy, is_idle ? 1U : 0U};
        setup.insert(setup.end(), m_handover.ways.begin(), m_handover.ways.end());
        AuditLink::send(setup, m_block->descriptor());
    }

    // False once an output is wrong.
    bool play_round() {
        std::vector<Staged<P>> staged;
        while (staged.size() < m_calls) {
            Handover handover;
            if (spy_on(staged.emplace_back(m_case, secret_seed()), handover) != m_shape) {
                if (m_is_idle) {
                    throw std::runtime_error(
                        "the kernel's sizes and numbers must depend on the case alone; put what is random into a "
                        "Buffer");
                }
                staged.pop_back();
            }
        }
        device::wait();
        AuditLink::receive();

        const Clock::time_point began = Clock::now();
        copy_all(staged, 1, Handover::Direction::into_block);
        AuditLink::send({});
        AuditLink::receive();
        copy_all(staged, 2, Handover::Direction::out_of_block);
        const double elapsed = nanoseconds_since(began);

        for (const Staged<P>& one : staged) {
            if (const Mismatch mismatch = m_is_idle ? std::nullopt : Mismatch(one.problem->check())) {
                m_results.write("wrong", *mismatch);
                return false;
            }
        }
        m_results.write("round", to_text(elapsed / static_cast<double>(m_calls)));
        return true;
    }

    static void judge(const Case& parameters, bool is_idle) {
        const Case orders(take_variable("KERNELPAD_AUDIT").value_or(""));
        const ResultPipe results;
        try {
            for (Referee referee(parameters, orders, is_idle, results); referee.play_round();) {
            }
        } catch (const std::exception& error) {
            results.write("trouble", error.what());
        }
    }

private:
    using Clock = std::chrono::steady_clock;

    static double nanoseconds_since(Clock::time_point start) {
        return std::chrono::duration<double, std::nano>(Clock::now() - start).count();
    }

    // Each its own, since an input gives its seed away.
    static std::uint64_t secret_seed() {
        std::random_device device;
        return std::uint64_t{device()} << 32U | device();
    }

    void copy_all(const std::vector<Staged<P>>& staged, std::uint64_t least_way, Handover::Direction direction) const {
        std::size_t offset = 0;
        for (const Staged<P>& one : staged) {
            offset = m_handover.copy(one.buffers, least_way, direction, m_block->data(), offset);
        }
        device::wait();
    }

    // All that the kernel would learn from its arguments, apart from what the Buffers hold.
    std::vector<std::uint64_t> spy_on(const Staged<P>& staged, Handover& handover) const {
        SpiedCall& call = SpiedCall::last() = {};
        staged.problem->run();
        if (call.count != 1) {
            throw std::runtime_error("run() must call the kernel once");
        }
        std::vector<std::uint64_t> shape;
        for (const Allocation& buffer : staged.buffers) {
            shape.push_back(buffer.bytes);
        }
        handover.ways.assign(staged.buffers.size(), 0);
        std::size_t integers = 0;
        std::size_t reals = 0;
        for (const char letter : m_letters) {
            const bool is_real = letter == 'f' || letter == 'd';
            std::uint64_t bits = 0;
            const int bytes = letter == 'f' ? 4 : letter > '9' ? 8 : letter - '0';
            std::memcpy(&bits,
                        is_real ? static_cast<const void*>(&call.reals.at(reals++)) : &call.integers.at(integers++),
                        bytes);
            if ((letter == 'r' || letter == 'w') && bits != 0) {
                const auto buffer =
                    std::find_if(staged.buffers.begin(), staged.buffers.end(), [bits](const Allocation& one) {
                        return bits - reinterpret_cast<std::uintptr_t>(one.memory) < one.bytes;
                    });
                if (buffer == staged.buffers.end()) {
                    throw std::runtime_error(
                        "every pointer that the kernel gets must lead into a Buffer that the constructor made");
                }
                const auto number = static_cast<std::size_t>(buffer - staged.buffers.begin());
                handover.ways[number] = std::max<std::uint64_t>(handover.ways[number], letter == 'w' ? 2 : 1);
                bits -= reinterpret_cast<std::uintptr_t>(buffer->memory);
                shape.push_back(number);
            }
            shape.push_back(bits);
        }
        return shape;
    }

    const Case& m_case;
    std::string m_letters;
    bool m_is_idle;
    const ResultPipe& m_results;
    Handover m_handover;
    std::vector<std::uint64_t> m_shape;
    std::size_t m_calls = 1;
    std::unique_ptr<device::SharedBlock> m_block;
};

// Its own problem is a decoy, whose Buffers are overwritten before each call.
template <Problem P>
void play(const Case& parameters) {
    int descriptor = -1;
    const std::vector<std::uint64_t> setup = AuditLink::receive(&descriptor);
    const Staged<P> staged(parameters, setup.at(0));
    const device::SharedBlock block(setup.at(2), descriptor);
    std::uint64_t mark = 0;
    device::download(&mark, block.data(), sizeof mark);
    if (mark != setup[0]) {
        throw Fatal(Exit::device_failed, "the device cannot share memory: the referee's mark is not in the block");
    }
    const Handover handover{{setup.begin() + 4, setup.end()}};
    while (true) {
        AuditLink::send({});
        AuditLink::receive();
        for (std::size_t call = 0, offset = 0; call < setup[1]; ++call) {
            handover.copy(staged.buffers, 1, Handover::Direction::out_of_block, block.data(), offset);
            device::wait();
            if (setup[3] == 0) {
                staged.problem->run();
            }
            device::wait();
            offset = handover.copy(staged.buffers, 2, Handover::Direction::into_block, block.data(), offset);
        }
        device::wait();
        AuditLink::send({});
    }
}

// False if that is no role in an audit.
template <Problem P>
bool take_audit_role(std::string_view role, const char* cases_file) {
    try {
        if (role == "player") {
            play<P>(read_cases(cases_file).front());
        } else if (role == "referee" || role == "idle-referee") {
            Referee<P>::judge(read_cases(cases_file).front(), role != "referee");
        } else {
            return false;
        }
    } catch (const AuditLink::Closed&) {  // NOLINT(bugprone-empty-catch): the runner sees who has gone.
    }
    return true;
}

}  // namespace kernelpad::harness::detail
