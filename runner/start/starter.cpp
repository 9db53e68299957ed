#include "runner/start/starter.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>
#include <fmt/ranges.h>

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

// Nothing shows which variables a native library reads as it loads, but each library names its own after itself.
// clang-format off
constexpr std::array k_prefixes_of_libraries{
    "PATH", "HOME", "USER", "LANG", "LC_", "TZ", "TMP", "XDG_", "LD_", "MALLOC_", "GLIBC", "GLOG", "PYTHON", "KERNELPAD_",
    "OMP_", "GOMP_", "KMP_", "TBB_", "MKL", "OPENBLAS", "GOTO", "BLIS_", "DNNL_", "ONEDNN_", "FBGEMM", "NPY_", "NUMPY",
    "TORCH", "PYTORCH", "ATEN_", "C10_", "CAFFE2_", "THP_", "KINETO", "GLOO", "TRITON", "LLVM", "MLIR",
    "CU", "NV", "NCCL", "RCCL", "HIP", "HSA_", "ROC", "AMD", "MIOPEN", "GPU_",
};
// clang-format on

std::shared_ptr<WarmBox> box_for(const Sandbox& sandbox, const fs::path& root, WarmBoxes* shared) {
    if (shared != nullptr && shared->contains(root)) {
        return shared->at(root);
    }
    auto box = std::make_shared<WarmBox>(sandbox, root);
    if (shared != nullptr) {
        shared->emplace(root, box);
    }
    return box;
}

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
    // NumPy puts this off until its first use, and a harness seeds it for every input.
    if (std::ranges::count(plan.modules, "numpy") > 0) {
        plan.modules.emplace_back("numpy.random");
    }
    for (const auto& [name, keyword, starts_gpu] : k_slow_submodules_of_torch) {
        if ((!starts_gpu || gpus.devices.empty()) && mentions(keyword) && is_wanted("torch") &&
            std::ranges::count(plan.modules, name) == 0) {
            plan.modules.emplace_back(name);
        }
    }
    for (const Define& define : config.defines) {
        const auto starts_it = [&](std::string_view prefix) { return define.name.starts_with(prefix); };
        if (std::ranges::none_of(k_prefixes_of_libraries, starts_it)) {
            plan.own_variables.push_back(define.name);
        }
    }
    plan.why_cold = plan.modules.empty() ? "the job uses no package that is slow to import" : "";
    return plan;
}

ProgramStarter::ProgramStarter(const Sandbox& sandbox, HarnessProgram program, WarmPlan plan, WarmBoxes* shared)
    : m_sandbox(sandbox),
      m_program(std::move(program)),
      m_plan(std::move(plan)),
      m_box(box_for(sandbox, m_program.box_path(), shared)),
      m_is_shared(shared != nullptr) {
    fs::create_directories(m_program.cases_folder());
    m_program.command.read_only.push_back(m_program.cases_folder());
    if (!m_is_shared) {
        m_plan.own_variables.clear();
    }
    start_fork_server();
}

void ProgramStarter::start_fork_server() {
    if (wants_server()) {
        HarnessProgram program = m_program;
        for (const std::string& name : m_plan.own_variables) {
            program.command.environment.erase(name);
        }
        m_box->require_server(program, m_plan.modules, m_plan.import_limit);
    }
}

void ProgramStarter::wait_for_imports() {
    const auto began = std::chrono::steady_clock::now();
    while (true) {
        start_fork_server();
        m_box->wait_for_imports();
        std::optional<ForkServer::ColdReason> cold = wants_server() ? m_box->take_import_failure() : std::nullopt;
        if (!cold) {
            break;
        }
        fall_back(*std::move(cold));
    }
    m_import_seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
}

void ProgramStarter::fall_back(ForkServer::ColdReason cold) {
    const auto must_go = [&](const std::string& module) {
        return cold.module.empty() ? is_submodule(module) : module == cold.module;
    };
    if (cold.scope == ForkServer::Scope::submodules && std::erase_if(m_plan.modules, must_go) > 0) {
        m_plan.why_cold = std::move(cold.reason);
        restart_fork_server();
    } else if (m_box->server() != nullptr) {
        m_plan.why_cold = std::move(cold.reason);
        m_next_is_cold = true;
    } else {
        go_cold(std::move(cold.reason));
    }
}

void ProgramStarter::restart_fork_server() {
    m_has_ended_server = false;
    start_fork_server();
}

void ProgramStarter::go_cold(std::string reason) {
    m_plan = {.why_cold = std::move(reason)};
    m_has_ended_server = false;
    if (!m_is_shared) {
        m_box->end_server();
    }
}

std::optional<StartOutcome> ProgramStarter::try_start(ConfinedCommand command, StartKind kind) {
    wait_for_imports();
    if (kind != StartKind::cold && m_has_ended_server) {
        go_cold("an earlier start left a process or shared memory behind");
    }
    StartOutcome started{.is_warm = wants_server() && kind != StartKind::cold && !std::exchange(m_next_is_cold, false)};
    m_box->clear();
    copy_untrusted(m_program.start, box().root());
    const TaskLinks links = m_program.link_files(box());
    merge_variables(command.environment, m_program.startup_variables);

    if (started.is_warm) {
        m_box->restore_imported_files();
        if (!m_plan.own_variables.empty()) {
            command.environment["KERNELPAD_OWN_VARIABLES"] = fmt::format("{}", fmt::join(m_plan.own_variables, " "));
        }
        std::variant<ForkServer::Run, ForkServer::ColdReason> answer = m_box->server()->run(command, m_plan.may_spawn);
        m_has_ended_server = m_box->server() == nullptr;
        if (auto* cold = std::get_if<ForkServer::ColdReason>(&answer)) {
            fall_back(std::move(*cold));
            return std::nullopt;
        }
        started.outcome = std::move(std::get<ForkServer::Run>(answer).outcome);
        started.has_cold_workers = std::get<ForkServer::Run>(answer).has_cold_workers;
    } else {
        started.outcome = m_sandbox.run(box(), command);
    }
    if (started.has_cold_workers) {
        m_plan.why_cold = "the harness changed a variable, a limit or a signal before it started its workers";
    }
    started.replaced_file = links.find_replaced();
    return started;
}

void ProgramStarter::keep_box() {
    remove_tree(m_program.start);
    copy_untrusted(box().root(), m_program.start);
}

void ProgramStarter::keep_caches() {
    for (const char* cache : k_compiler_caches) {
        const fs::path from = box().root() / cache;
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
