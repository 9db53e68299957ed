#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/job/config.hpp"
#include "runner/start/program.hpp"
#include "runner/start/warm_box.hpp"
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
    // These defines are named like no library's variable, so a fork server that is shared can be started without them.
    std::vector<std::string> own_variables;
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
    // Returns while the fork server is still importing. With `shared`, it uses the box and the fork server in there,
    // and leaves them to the next program.
    ProgramStarter(const Sandbox& sandbox, HarnessProgram program, WarmPlan plan = {}, WarmBoxes* shared = nullptr);

    [[nodiscard]] const HarnessProgram& program() const { return m_program; }
    // The box holds what the last start left.
    [[nodiscard]] const Box& box() const { return m_box->box(); }

    // Returns nothing if a warm start would not have behaved as a cold one does. The caller must then discard what the
    // command wrote, and call this again.
    [[nodiscard]] std::optional<StartOutcome> try_start(ConfinedCommand command, StartKind kind = StartKind::warm);
    void wait_for_imports();
    [[nodiscard]] bool can_start_warm() const { return wants_server() && m_box->server() != nullptr; }
    // Makes a warm start possible again after one that ended the fork server, as a crash does.
    void restart_fork_server();
    // Makes all later starts cold, and ends the fork server unless it is shared.
    void go_cold(std::string reason);

    // These make later starts begin with what the last one left: the whole box, or only the compilers' caches.
    void keep_box();
    void keep_caches();

    // Why some start was not wholly warm, or "".
    [[nodiscard]] const std::string& why_cold() const { return m_plan.why_cold; }
    // How long starts have waited for the fork server.
    [[nodiscard]] double import_seconds() const { return m_import_seconds; }

private:
    [[nodiscard]] bool wants_server() const { return !m_plan.modules.empty() && !m_has_ended_server; }
    void start_fork_server();
    void fall_back(ForkServer::ColdReason cold);

    const Sandbox& m_sandbox;
    HarnessProgram m_program;
    WarmPlan m_plan;
    std::shared_ptr<WarmBox> m_box;
    bool m_is_shared;
    // Whether a start of this program ended the fork server. One that another program ended is simply started again.
    bool m_has_ended_server = false;
    bool m_next_is_cold = false;
    double m_import_seconds = 0;
};

}  // namespace kernelpad
