#include "runner/start/starter.hpp"

#include <algorithm>
#include <array>

#include "common/text/text.hpp"
#include "runner/sandbox/variables.hpp"

namespace kernelpad {
namespace {

struct Submodule {
    const char* name;
    // A job whose sources hold these words is likely to import it.
    const char* keyword;
    // Importing it starts the driver of any GPU, which no process may do before it forks.
    bool starts_gpu = false;
};

constexpr std::array k_slow_submodules_of_torch{
    Submodule{"torch._dynamo", "use_deterministic_algorithms"},
    Submodule{"torch._dynamo", "torch.compile"},
    Submodule{"torch._inductor.compile_fx", "torch.compile", true},
};

// These paths start at the box's root.
constexpr std::array k_compiler_caches{
    "home/.triton", "home/.cache/torchinductor", "tmp/torchinductor_kernelpad", "home/.cache/torch_extensions",
    "home/.nv",     "home/.cache/comgr",         "home/.cache/miopen",
};

bool is_submodule(const std::string& module) {
    return contains(module, ".");
}

// A sandbox may have put a symlink into the path.
bool is_free_of_links(const fs::path& path) {
    std::error_code trouble;
    return fs::weakly_canonical(path, trouble) == path && !fs::is_symlink(path.parent_path(), trouble);
}

// PyTorch would wait for ever for a build that was killed and left its lock file.
bool holds_lock(const fs::path& folder) {
    std::error_code trouble;
    for (fs::recursive_directory_iterator entry(folder, trouble), end; entry != end; entry.increment(trouble)) {
        if (entry->path().filename() == "lock") {
            return true;
        }
    }
    return false;
}

}  // namespace

bool seems_to_import(const Config& config, std::string_view package) {
    const auto imports_it = [&](std::string_view line) { return contains(line, "import") && contains(line, package); };
    return std::ranges::any_of(config.sources, [&](const SourceFile& file) {
        return std::ranges::any_of(split_lines(file.text), imports_it);
    });
}

WarmPlan plan_warm_start(const Config& config, const RunnerSettings& settings,
                         const std::vector<std::string>& installed, const Gpus& gpus) {
    if (!settings.starts_warm) {
        return {.why_cold = "KERNELPAD_WARM_START is 0"};
    }
    if (config.mode == Mode::compile || config.mode == Mode::profile) {
        return {.why_cold = "nothing would be forked twice in this mode"};
    }
    const auto mentions = [&](std::string_view words) {
        return std::ranges::any_of(config.sources, [&](const SourceFile& file) { return contains(file.text, words); });
    };
    WarmPlan plan{.may_spawn = mentions("multiprocessing"), .import_limit = settings.build_timeout};
    const auto is_wanted = [&](std::string_view package) {
        return std::ranges::count(installed, package) > 0 && seems_to_import(config, package);
    };
    // PyTorch imports NumPy.
    for (const std::string& package : installed) {
        if (is_wanted(package) || (package == "numpy" && is_wanted("torch"))) {
            plan.modules.push_back(package);
        }
    }
    for (const auto& [name, keyword, starts_gpu] : k_slow_submodules_of_torch) {
        if ((!starts_gpu || gpus.devices.empty()) && mentions(keyword) && is_wanted("torch") &&
            std::ranges::count(plan.modules, name) == 0) {
            plan.modules.emplace_back(name);
        }
    }
    plan.why_cold = plan.modules.empty() ? "the job uses no package that is slow to import" : "";
    return plan;
}

ProgramStarter::ProgramStarter(const Sandbox& sandbox, HarnessProgram program, WarmPlan plan)
    : m_sandbox(sandbox), m_program(std::move(program)), m_plan(std::move(plan)), m_box(m_program.box_path()) {
    fs::create_directories(m_program.cases_folder());
    m_program.command.read_only.push_back(m_program.cases_folder());
    start_fork_server();
}

void ProgramStarter::start_fork_server() {
    m_server.reset();
    m_is_importing = !m_plan.modules.empty();
    if (m_is_importing) {
        // A package may lie in a private folder.
        m_box.clear();
        m_sandbox.copy_private_folders(m_program.command, m_box.copies());
        m_server = std::make_unique<ForkServer>(m_sandbox, m_box, m_program, m_plan.modules);
    }
}

void ProgramStarter::wait_for_imports() {
    const auto began = std::chrono::steady_clock::now();
    while (std::exchange(m_is_importing, false)) {
        if (std::optional<ForkServer::ColdReason> cold = m_server->wait_for_imports(m_plan.import_limit)) {
            fall_back(*std::move(cold));
        } else {
            // An import may make a folder that it needs later.
            remove_tree(imported());
            fs::create_directories(imported());
            copy_untrusted(m_box.home(), Box::home_of(imported()));
            copy_untrusted(m_box.tmp(), imported() / m_box.tmp().filename());
        }
    }
    m_import_seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
}

void ProgramStarter::fall_back(ForkServer::ColdReason cold) {
    const auto must_go = [&](const std::string& module) {
        return cold.module.empty() ? is_submodule(module) : module == cold.module;
    };
    if (cold.scope == ForkServer::Scope::submodules && std::erase_if(m_plan.modules, must_go) > 0) {
        m_plan.why_cold = std::move(cold.reason);
        start_fork_server();
    } else if (m_server->is_alive()) {
        m_plan.why_cold = std::move(cold.reason);
        m_next_is_cold = true;
    } else {
        go_cold(std::move(cold.reason));
    }
}

void ProgramStarter::restart_fork_server() {
    if (m_server && !m_server->is_alive()) {
        start_fork_server();
    }
}

void ProgramStarter::go_cold(std::string reason) {
    m_plan = {.why_cold = std::move(reason)};
    start_fork_server();
}

std::optional<StartOutcome> ProgramStarter::try_start(ConfinedCommand command, StartKind kind) {
    wait_for_imports();
    if (kind != StartKind::cold && m_server && !m_server->is_alive()) {
        go_cold("an earlier start left a process or shared memory behind");
    }
    StartOutcome started{.is_warm = m_server && kind != StartKind::cold && !std::exchange(m_next_is_cold, false)};
    m_box.clear(can_start_warm() ? m_sandbox.mount_points(m_program.command) : std::set<fs::path>());
    copy_untrusted(m_program.start, m_box.root());
    if (started.is_warm) {
        copy_untrusted(imported(), m_box.root());
    }
    const TaskLinks links = m_program.link_files(m_box);
    merge_variables(command.environment, m_program.startup_variables);

    if (!started.is_warm) {
        started.outcome = m_sandbox.run(m_box, command);
    } else if (auto answer = m_server->run(command, m_plan.may_spawn);
               auto* run = std::get_if<ForkServer::Run>(&answer)) {
        started.outcome = std::move(run->outcome);
        started.has_cold_workers = run->has_cold_workers;
    } else {
        fall_back(std::get<ForkServer::ColdReason>(std::move(answer)));
        return std::nullopt;
    }
    if (started.has_cold_workers) {
        m_plan.why_cold = "the harness changed a variable, a limit or a signal before it started its workers";
    }
    started.replaced_file = links.find_replaced();
    return started;
}

void ProgramStarter::keep_box() {
    remove_tree(m_program.start);
    copy_untrusted(m_box.root(), m_program.start);
}

void ProgramStarter::keep_caches() {
    for (const char* cache : k_compiler_caches) {
        const fs::path from = m_box.root() / cache;
        const fs::path to = m_program.start / cache;
        std::error_code trouble;
        if (fs::is_directory(from, trouble) && is_free_of_links(from) && is_free_of_links(to) && !holds_lock(from)) {
            remove_tree(to);
            fs::create_directories(to.parent_path(), trouble);
            copy_untrusted(from, to);
        }
    }
}

}  // namespace kernelpad
