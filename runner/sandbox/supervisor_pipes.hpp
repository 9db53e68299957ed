#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <string_view>

#include "common/base/process.hpp"
#include "runner/sandbox/command.hpp"

namespace kernelpad {

// Lets the runner wait for the process that supervises a command, and kill it.
struct SupervisorHandle {
    // This becomes readable once all of the command's processes are gone.
    int exit_descriptor;
    std::function<void()> kill;
    // This returns the exit code, or minus the signal's number.
    std::function<int()> wait;
    // The command's time-out goes by this clock.
    std::function<std::chrono::steady_clock::time_point()> now = std::chrono::steady_clock::now;
};

// Owns the pipes and the control socket between the runner and one supervisor, and reads all that comes back.
class SupervisorPipes {
public:
    // `command` must outlive it.
    SupervisorPipes(const SandboxSpec& spec, const ConfinedCommand& command);

    [[nodiscard]] Command supervisor_command() const;

    // Reads until the command has ended, and stops it at its deadline or on cancellation. Throws if it never started.
    [[nodiscard]] ConfinedOutcome finish(const SupervisorHandle& supervisor);

private:
    void read_until_exit(const SupervisorHandle& supervisor);
    bool read_once(Descriptor& source);
    void stop(Ending ending);

    const ConfinedCommand& m_command;
    Descriptor m_spec;
    Pipe m_out = make_pipe();
    Pipe m_err = make_pipe();
    Pipe m_result = make_pipe();
    SocketPair m_control = make_socket_pair();

    Excerpt m_out_text;
    Excerpt m_err_text;
    std::string m_report;
    // Asking for these may wake a command from its hang, so no result line counts afterwards.
    std::string m_stacks;
    // If the runner stopped the command, this says why.
    std::optional<Ending> m_stopped;
    std::chrono::steady_clock::time_point m_end_of_grace;
};

}  // namespace kernelpad
