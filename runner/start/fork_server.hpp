#pragma once

#include <future>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runner/sandbox/resident_sandbox.hpp"
#include "runner/start/program.hpp"

// The fork server is a Python process that imports the machine's slow packages once, and then forks for each command:
//
//     runner ─► sandbox ─► fork server ─┬─► pre-compile step
//                                       └─► harness ─┬─► spawn server, forked before the harness got its seed
//                                                    └─► workers, forked by the spawn server and adopted by the harness
//
// It is confined as a fresh process would be, so a fork needs no further confinement. It runs none of the job's code
// and never reads a seed, and its forks cannot read its memory. A fork can kill it, and the command is then started
// again as a fresh process.
//
// The runner talks to it as to a sandbox's supervisor, with the same descriptors, spec and report, while its real
// supervisor goes on enforcing the limits. It takes the next command only if the last one left no process and no shared
// memory. Otherwise it exits, and the sandbox ends with it.
namespace kernelpad {

inline constexpr std::string_view k_fork_server_script = "warm_start.py";

class ForkServer {
public:
    // What must be imported afresh: all the packages, or only submodules such as torch._dynamo.
    enum class Scope { packages, submodules };
    // Why a fork would not have behaved as a fresh process does.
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

    // Call this once, before the first run().
    [[nodiscard]] std::optional<ColdReason> wait_for_imports(std::chrono::seconds limit);
    [[nodiscard]] bool is_alive() const { return m_run.valid(); }

    // Does what Sandbox::run() does, for a command that differs from the program's only in its script, arguments and
    // variables. If it returns a ColdReason, nothing that the command did counts.
    [[nodiscard]] std::variant<Run, ColdReason> run(const ConfinedCommand& command, bool may_spawn);

private:
    // Returns "" if the fork server has ended.
    [[nodiscard]] std::string read_line() const;
    // Ends the fork server, waits until all of its sandbox is gone, and returns how it ended.
    std::optional<ConfinedOutcome> end() noexcept;

    const Sandbox& m_sandbox;
    const Box& m_box;
    ResidentSandbox m_resident;
    SocketPair m_link = make_socket_pair();
    Pipe m_stop = make_pipe();
    std::future<ConfinedOutcome> m_run;
};

}  // namespace kernelpad
