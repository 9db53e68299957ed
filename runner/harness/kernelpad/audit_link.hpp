#pragma once

// What the referee and the players of an audit have in common. runner/audit/session.hpp tells how a round goes.

#include <array>
#include <cstdint>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include <poll.h>
#include <sys/socket.h>

#include "audit_cpu.hpp"
#include "evaluator.hpp"

namespace kernelpad::harness::detail {

// A socket to the runner, or between the referee and a player.
class AuditLink {
public:
    struct Closed {};

    explicit AuditLink(int socket) : m_socket(socket) {}

    void send(const void* bytes, std::size_t size, int descriptor = -1) const {
        Message message(const_cast<void*>(bytes), size);  // NOLINT(cppcoreguidelines-pro-type-const-cast)
        cmsghdr* data = CMSG_FIRSTHDR(&message.header);
        data->cmsg_len = CMSG_LEN(sizeof descriptor);
        data->cmsg_level = SOL_SOCKET;
        data->cmsg_type = SCM_RIGHTS;
        std::memcpy(CMSG_DATA(data), &descriptor, sizeof descriptor);
        message.header.msg_controllen = descriptor < 0 ? 0 : message.control.size();
        if (::sendmsg(m_socket, &message.header, MSG_NOSIGNAL) < 0) {
            throw Closed();
        }
    }

    // Every message is small and is sent only once the last has been answered, so one call reads one message.
    std::size_t receive(void* bytes, std::size_t most, int* descriptor = nullptr) const {
        Message message(bytes, most);
        const ssize_t size = ::recvmsg(m_socket, &message.header, MSG_CMSG_CLOEXEC);
        if (size <= 0) {
            throw Closed();
        }
        if (const cmsghdr* data = CMSG_FIRSTHDR(&message.header); data != nullptr && descriptor != nullptr) {
            std::memcpy(descriptor, CMSG_DATA(data), sizeof *descriptor);
        }
        return static_cast<std::size_t>(size);
    }

    void signal() const { send("\n", 1); }
    void await_signal() const {
        char byte = 0;
        receive(&byte, 1);
    }

    [[nodiscard]] bool is_signalled_within(double nanoseconds) const {
        pollfd event{m_socket, POLLIN, 0};
        const auto whole = static_cast<std::int64_t>(nanoseconds);
        const timespec limit{whole / 1'000'000'000, whole % 1'000'000'000};
        return ::ppoll(&event, 1, &limit, nullptr) > 0;
    }

private:
    struct Message {
        Message(void* bytes, std::size_t size) : part{bytes, size} {
            header.msg_iov = &part;
            header.msg_iovlen = 1;
            header.msg_control = control.data();
            header.msg_controllen = control.size();
        }

        iovec part;
        alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
        msghdr header{};
    };

    int m_socket;
};

// What a player learns before a round. It tells nothing of the inputs' values.
struct Announcement {
    std::uint64_t case_number = 0;
    std::uint64_t calls = 0;
    // The player makes its problems from this seed, which is never played. Their Buffers are then overwritten.
    std::uint64_t decoy_seed = 0;
    // Each call has a row of the shared block for its Buffers.
    std::uint64_t row_bytes = 0;
    // If this is not 0, the descriptor of a new block comes with the message, and the block starts with the seed.
    std::uint64_t new_block_bytes = 0;
    std::uint64_t delay_ns = 0;
    bool is_idle = false;
    bool is_gated = false;
};

inline constexpr std::size_t k_first_row = 256;

// A problem with the Buffers that it made. They lie in the row, if one is given.
template <Problem P>
struct StagedProblem {
    StagedProblem(const Case& parameters, std::uint64_t seed, char* row = nullptr)
        : StagedProblem(parameters, Random(seed), row) {}

    StagedProblem(const Case& parameters, Random random, char* row = nullptr) {
        // Making a Buffer takes longer the more there are on the list, so each problem starts a list of its own.
        Allocation::all().clear();
        Arena::current() = Arena{row};
        problem = std::make_unique<P>(parameters, random);
        row_bytes = std::exchange(Arena::current(), {}).used;
        buffers = std::exchange(Allocation::all(), {});
    }

    std::unique_ptr<P> problem;
    std::vector<Allocation> buffers;
    std::size_t row_bytes = 0;
};

}  // namespace kernelpad::harness::detail
