#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <string_view>

#include "common/base/process.hpp"
#include "runner/sandbox/command.hpp"

namespace kernelpad {

// The process at the other end.
struct Overseer {
    // Becomes readable once all of the command is gone.
    int exit_descriptor;
    std::function<void()> kill;
    // The exit code, or minus the signal's number.
    std::function<int()> wait;
};

// The runner's side of one supervisor: the descriptors between them, and the reading of all that comes back.
class Exchange {
public:
    // `command` must outlive it.
    Exchange(const Orders& orders, const ConfinedCommand& command);

    [[nodiscard]] Command supervisor_command() const;

    // Stops the command at the deadline or on cancellation. Throws if it never started.
    [[nodiscard]] ConfinedOutcome finish(const Overseer& supervisor);

private:
    void read_until_exit(const Overseer& supervisor);
    bool read_once(Descriptor& source);
    void stop(Ending ending);

    const ConfinedCommand& m_command;
    Descriptor m_orders;
    Pipe m_out = make_pipe();
    Pipe m_err = make_pipe();
    Pipe m_result = make_pipe();
    SocketPair m_control = make_socket_pair();

    Excerpt m_out_text;
    Excerpt m_err_text;
    std::string m_report;
    // Why we stopped the command, if we did.
    std::optional<Ending> m_stopped;
    std::chrono::steady_clock::time_point m_deadline;
};

}  // namespace kernelpad
