#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/job/config.hpp"
#include "runner/start/fork_server.hpp"
#include "runner/start/program.hpp"
#include "runner/system/gpu.hpp"

namespace kernelpad {

// What to import ahead of a Python job.
struct WarmPlan {
    // Each package comes before its submodules. The list is empty for a job that starts cold.
    std::vector<std::string> modules;
    // Whether the job may start workers with multiprocessing.
    bool may_spawn = false;
    std::chrono::seconds import_limit{};
    std::string why_cold;
};

// Whether a line of the sources looks like an import of the package.
[[nodiscard]] bool seems_to_import(const Config& config, std::string_view package);

// Chooses those of the installed packages that the job's sources seem to import.
[[nodiscard]] WarmPlan plan_warm_start(const Config& config, const RunnerSettings& settings,
                                       const std::vector<std::string>& installed, const Gpus& gpus);

// A warm start is a fork of the fork server, and a cold one is a fresh process. A warm start becomes a cold one where
// the fork server cannot be used.
enum class StartKind { warm, cold };

struct StartOutcome {
    ConfinedOutcome outcome;
    bool is_warm = false;
    // Whether a warm start had to start a multiprocessing worker as a fresh process.
    bool has_cold_workers = false;
    // The name of a task's file that the program replaced in its working folder, or "".
    std::string replaced_file;
};

// Starts one program again and again, each time in a box that is emptied and filled anew, and warm if it can.
class ProgramStarter {
public:
    // Returns while the fork server is still importing.
    ProgramStarter(const Sandbox& sandbox, HarnessProgram program, WarmPlan plan = {});

    [[nodiscard]] const HarnessProgram& program() const { return m_program; }
    // The box holds what the last start left.
    [[nodiscard]] const Box& box() const { return m_box; }

    // Returns nothing if a warm start would not have behaved as a cold one does. The caller must then discard what the
    // command wrote, and call this again.
    [[nodiscard]] std::optional<StartOutcome> try_start(ConfinedCommand command, StartKind kind = StartKind::warm);
    void wait_for_imports();
    [[nodiscard]] bool can_start_warm() const { return m_server && m_server->is_alive(); }
    // Makes a warm start possible again after one that ended the fork server, as a crash does.
    void restart_fork_server();
    // Ends the fork server, so that all later starts are cold.
    void go_cold(std::string reason);

    // These make later starts begin with what the last one left: the whole box, or only the compilers' caches.
    void keep_box();
    void keep_caches();

    // Why some start was not wholly warm, or "".
    [[nodiscard]] const std::string& why_cold() const { return m_plan.why_cold; }
    // How long starts have waited for the fork server.
    [[nodiscard]] double import_seconds() const { return m_import_seconds; }

private:
    void start_fork_server();
    void fall_back(ForkServer::ColdReason cold);
    // This folder keeps the files that the imports made, for each warm start.
    [[nodiscard]] fs::path imported() const { return m_box.root().native() + "-imported"; }

    const Sandbox& m_sandbox;
    HarnessProgram m_program;
    WarmPlan m_plan;
    Box m_box;
    std::unique_ptr<ForkServer> m_server;
    bool m_is_importing = false;
    bool m_next_is_cold = false;
    double m_import_seconds = 0;
};

}  // namespace kernelpad
