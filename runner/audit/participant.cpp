#include "runner/audit/participant.hpp"

#include <array>
#include <cerrno>
#include <cstring>

#include <poll.h>
#include <sys/socket.h>

#include "runner/system/descriptor_passing.hpp"

namespace kernelpad {
namespace {

// A participant that has lost its socket gets this long to end by itself, and so to tell how it ended.
constexpr std::chrono::seconds k_time_to_exit{2};

void pass_credentials(int socket, int is_on) {
    setsockopt(socket, SOL_SOCKET, SO_PASSCRED, &is_on, sizeof is_on);
}

}  // namespace

Participant::Participant(const AuditProgram& program, Deadline deadline) {
    pass_credentials(socket(), 1);
    ConfinedCommand command = program.command;
    command.input = m_link.theirs.get();
    command.stop = m_stop.read_end.get();
    command.timeout =
        std::chrono::ceil<std::chrono::seconds>(deadline - std::chrono::steady_clock::now()) + k_time_to_exit;
    m_run = std::async(std::launch::async, [this, &starter = program.starter, command = std::move(command)] {
        // The referee holds a copy of a player's socket, and must not wait for a player that has ended.
        const std::shared_ptr<void> hang_up(nullptr, [this](void*) { shutdown(m_link.theirs.get(), SHUT_RDWR); });
        return starter.try_start(command);
    });
}

Participant::~Participant() {
    m_stop.write_end.close();
    m_run.wait();
}

bool Participant::await_bytes(Deadline deadline) const {
    pollfd event{socket(), POLLIN, 0};
    int ready = 0;
    do {
        const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
        ready = poll(&event, 1, static_cast<int>(std::max<std::int64_t>(left.count(), 0)));
    } while (ready < 0 && errno == EINTR);
    return ready > 0;
}

pid_t Participant::await_greeting(Deadline deadline) {
    char byte = 0;
    iovec part{&byte, 1};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(ucred))> control{};
    msghdr message{.msg_iov = &part, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
    ucred sender{};
    if (await_bytes(deadline) && recvmsg(socket(), &message, MSG_CMSG_CLOEXEC) == 1) {
        const cmsghdr* data = CMSG_FIRSTHDR(&message);
        if (data != nullptr && data->cmsg_type == SCM_CREDENTIALS) {
            std::memcpy(&sender, CMSG_DATA(data), sizeof sender);
        }
    }
    pass_credentials(socket(), 0);
    return sender.pid;
}

void Participant::send_line(std::string_view line, const std::vector<int>& descriptors) const {
    // A participant that has gone shows when its answer is read.
    send_with_descriptors(socket(), std::string(line) + '\n', descriptors);
}

std::optional<std::string> Participant::receive_line(Deadline deadline) {
    std::size_t end = 0;
    while ((end = m_received.find('\n')) == std::string::npos) {
        std::array<char, 4096> bytes{};
        const ssize_t size = await_bytes(deadline) ? recv(socket(), bytes.data(), bytes.size(), 0) : 0;
        if (size <= 0) {
            return std::nullopt;
        }
        m_received.append(bytes.data(), static_cast<std::size_t>(size));
    }
    std::string line = m_received.substr(0, end);
    m_received.erase(0, end + 1);
    return line;
}

const std::optional<StartOutcome>& Participant::finish() {
    shutdown(socket(), SHUT_RDWR);
    m_run.wait_for(k_time_to_exit);
    m_stop.write_end.close();
    return m_run.get();
}

}  // namespace kernelpad
