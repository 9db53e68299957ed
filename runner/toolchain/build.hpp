#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/job/config.hpp"
#include "common/job/result.hpp"
#include "runner/sandbox/sandbox.hpp"
#include "runner/system/gpu.hpp"
#include "runner/system/runner_settings.hpp"
#include "runner/toolchain/object_cache.hpp"
#include "runner/toolchain/python_install.hpp"
#include "runner/toolchain/tools.hpp"

namespace kernelpad {

struct BuildContext {
    const Config& config;
    const RunnerSettings& settings;
    const Gpus& gpus;
    const Sandbox& sandbox;

    // This machine's. Relative names of headers are taken from `task_folder`.
    [[nodiscard]] ObjectCache cache(const fs::path& task_folder) const;
};

// What a build leaves for the stages to start.
struct HarnessProgram {
    // Lacks the harness's arguments and all that belongs to one stage.
    ConfinedCommand command;
    // Merged in last, so that they come before a profiler's.
    Environment startup_variables;
    // Read-only. The working folder starts with a symlink to each of its entries.
    fs::path files;
    // The home folder starts as a copy of this, if it exists.
    fs::path home;

    // The box for one start. It has the same path every time, so what was built in one is still fresh in the next.
    [[nodiscard]] fs::path box_path() const { return files.parent_path() / "box"; }
    void furnish(const Box& box) const;
};

struct Build {
    // passed, compile_error, cancelled, or error if the compiler is missing or too old for the arch.
    Verdict verdict = Verdict::passed;
    std::string reason;
    std::optional<CompileResult> compilation;
    std::vector<KernelResources> resources;
    std::vector<std::string> warnings;
    HarnessProgram program;
    // A Python submission failed as a script, which may or may not mean that it fails as a module.
    bool doubtful = false;

    std::string compiler;
    std::string compiler_version;
    std::string torch_version;
};

// What a job is built with. Nothing if the machine lacks it.
using Toolchain = std::variant<std::monostate, Tool, PythonInstall>;

[[nodiscard]] Toolchain find_toolchain(Lang lang);

// Once for the whole job.
[[nodiscard]] Build build_job(const BuildContext& context, const Toolchain& toolchain);

}  // namespace kernelpad
