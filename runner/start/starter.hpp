#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/job/config.hpp"
#include "runner/start/program.hpp"
#include "runner/start/template.hpp"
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

struct Started {
    ConfinedOutcome outcome;
    bool is_warm = false;
    // Whether a warm start had to start a multiprocessing worker as a fresh process.
    bool has_cold_workers = false;
    // As TaskLinks::find_replaced() gives it.
    std::string replaced_file;
};

// Starts one program again and again, each time in a box that is furnished anew, and from a template if it can.
class Starter {
public:
    // A pristine start is a warm one in a box that has nothing of any earlier start.
    enum class Wish { warm, pristine, cold };

    // Returns while the template imports.
    Starter(const Sandbox& sandbox, HarnessProgram program, WarmPlan plan = {});

    [[nodiscard]] const HarnessProgram& program() const { return m_program; }
    // It holds what the last start left.
    [[nodiscard]] const Box& box() const { return m_box; }

    // Nothing if a warm start would not have been like a cold one: forget all that it wrote, and call this again.
    [[nodiscard]] std::optional<Started> try_start(ConfinedCommand command, Wish wish = Wish::warm);
    void wait_for_imports();
    [[nodiscard]] bool can_start_warm() const { return m_template && m_template->is_alive(); }
    // Makes a warm start possible again after one that ended the template, as a crash does.
    void restart_template();
    void go_cold(std::string reason);

    // Later starts begin with all of the box, or with its compilers' caches, as the last left them.
    void keep_box();
    void keep_caches();

    // Why some start was not warm, or "".
    [[nodiscard]] const std::string& why_cold() const { return m_plan.why_cold; }
    // How long starts have waited for the template.
    [[nodiscard]] double import_seconds() const { return m_import_seconds; }

private:
    void make_template();
    void take_refusal(Template::Refusal refusal);
    [[nodiscard]] fs::path imported() const { return m_box.root().native() + "-imported"; }

    const Sandbox& m_sandbox;
    HarnessProgram m_program;
    WarmPlan m_plan;
    Box m_box;
    std::unique_ptr<Template> m_template;
    bool m_is_importing = false;
    bool m_next_is_cold = false;
    double m_import_seconds = 0;
};

}  // namespace kernelpad
