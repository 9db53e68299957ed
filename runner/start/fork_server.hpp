#pragma once

#include <future>
#include <optional>
#include <string>
#include <vector>

#include "runner/start/program.hpp"

// A template is a Python process that imports the machine's heavy packages once, and then forks for each command:
//
//     runner ─► sandbox ─► template ─┬─► pre-compile step
//                                    └─► harness ─┬─► server, forked before the harness got its seed
//                                                 └─► workers, forked by the server and adopted by the harness
//
// It is confined as a command that is started cold would be, so a fork needs no further confinement. It runs nothing of
// the job and never reads a seed, and its forks cannot look into it. It may be killed by one; the command is then
// started again, cold.
//
// Towards the runner it plays the supervisor's part, with the same descriptors, orders and report. Its true supervisor
// goes on enforcing the limits. It takes the next command only when no process and no shared memory of the last is
// left. Otherwise it exits, and the sandbox ends with it.
namespace kernelpad {

class ForkServer {
public:
    // What cannot be had warm: all the packages, or only the parts of them that were imported ahead.
    enum class Scope { packages, submodules };
    struct ColdReason {
        Scope scope;
        std::string reason;
        // The module that could not be imported ahead, if that is the reason.
        std::string module;
    };
    struct Run {
        ConfinedOutcome outcome;
        // Whether the command had to start a multiprocessing worker as a fresh process.
        bool has_cold_workers = false;
    };

    // Returns while the modules are being imported. The program's box is `box`, and both must outlive this.
    ForkServer(const Sandbox& sandbox, const Box& box, const HarnessProgram& program,
               const std::vector<std::string>& modules);
    ForkServer(const ForkServer&) = delete;
    ForkServer& operator=(const ForkServer&) = delete;
    ~ForkServer() { end(); }

    // Call once, before the first run().
    [[nodiscard]] std::optional<ColdReason> wait_for_imports(std::chrono::seconds limit);
    [[nodiscard]] bool is_alive() const { return m_run.valid(); }

    // As Sandbox::run(), for a command that differs from the program's only in its script, arguments and variables.
    // After a cold, nothing that the command did counts.
    [[nodiscard]] std::variant<Run, ColdReason> run(const ConfinedCommand& command, bool may_spawn);

private:
    // "" if it has ended.
    [[nodiscard]] std::string read_line() const;
    // How it ended, once all of its sandbox is gone.
    std::optional<ConfinedOutcome> end() noexcept;

    const Sandbox& m_sandbox;
    const Box& m_box;
    SocketPair m_link = make_socket_pair();
    Pipe m_stop = make_pipe();
    std::future<ConfinedOutcome> m_run;
};

}  // namespace kernelpad
