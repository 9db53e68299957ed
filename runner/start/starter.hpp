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
    // Packages, each before its parts. None for a job that starts cold.
    std::vector<std::string> modules;
    bool may_spawn = false;
    std::chrono::seconds import_limit{};
    std::string why_cold;
};

// Whether a line of the sources looks like an import of it.
[[nodiscard]] bool seems_to_import(const Config& config, std::string_view package);

// By what the job's sources mention, of the packages that are installed.
[[nodiscard]] WarmPlan plan_warm_start(const Config& config, const RunnerSettings& settings,
                                       const std::vector<std::string>& installed, const Gpus& gpus = {});

// A warm start is a fork of the fork server, and a cold one is a fresh process. A warm start becomes a cold one where
// the fork server cannot be used.
enum class StartKind {
    warm,
    // The box holds neither the task's files nor anything from an earlier start.
    warm_in_empty_box,
    cold,
};

struct StartOutcome {
    ConfinedOutcome outcome;
    bool is_warm = false;
    // Whether a warm start had to start a multiprocessing worker as a fresh process.
    bool has_cold_workers = false;
    // As TaskLinks::find_replaced() gives it.
    std::string replaced_file;
};

// Starts one program again and again, each time in a box that is furnished anew, and from a template if it can.
class ProgramStarter {
public:
    // Returns while the fork server imports.
    ProgramStarter(const Sandbox& sandbox, HarnessProgram program, WarmPlan plan = {});

    [[nodiscard]] const HarnessProgram& program() const { return m_program; }
    // It holds what the last start left.
    [[nodiscard]] const Box& box() const { return m_box; }

    // Nothing if a warm start would not have been like a cold one: forget all that it wrote, and call this again.
    [[nodiscard]] std::optional<StartOutcome> try_start(ConfinedCommand command, StartKind kind = StartKind::warm);
    void wait_for_imports();
    [[nodiscard]] bool can_start_warm() const { return m_server && m_server->is_alive(); }
    // Makes a warm start possible again after one that ended the fork server, as a crash does.
    void restart_fork_server();
    void go_cold(std::string reason);

    // Later starts begin with all of the box, or with its compilers' caches, as the last left them.
    void keep_box();
    void keep_caches();

    // Why some start was not warm, or "".
    [[nodiscard]] const std::string& why_cold() const { return m_plan.why_cold; }
    // How long starts have waited for the fork server.
    [[nodiscard]] double import_seconds() const { return m_import_seconds; }

private:
    void start_fork_server();
    void fall_back(ForkServer::ColdReason cold);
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
