#pragma once

#include <chrono>
#include <future>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/process.hpp"
#include "runner/audit/backend.hpp"

namespace kernelpad {

// A referee or a player that runs in its sandbox, and the runner's end of the socket that is its stdin.
class Participant {
public:
    using Deadline = std::chrono::steady_clock::time_point;

    // Returns at once.
    Participant(const AuditProgram& program, Deadline deadline);
    Participant(const Participant&) = delete;
    Participant& operator=(const Participant&) = delete;
    ~Participant();

    [[nodiscard]] int socket() const { return m_link.ours.get(); }
    [[nodiscard]] bool has_ended() const {
        return m_run.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    }

    // A participant sends one byte when it starts. Returns its process id as the runner sees it, or 0 if none came.
    [[nodiscard]] pid_t await_greeting(Deadline deadline);
    void send_line(std::string_view line, const std::vector<int>& descriptors = {}) const;
    // Returns nothing if the participant has gone or the deadline has passed.
    [[nodiscard]] std::optional<std::string> receive_line(Deadline deadline);

    // Hangs up, and stops the participant unless it then ends. Returns nothing if its warm start must be repeated.
    const std::optional<StartOutcome>& finish();

private:
    [[nodiscard]] bool await_bytes(Deadline deadline) const;

    SocketPair m_link = make_socket_pair();
    Pipe m_stop = make_pipe();
    std::string m_received;
    std::shared_future<std::optional<StartOutcome>> m_run;
};

}  // namespace kernelpad
