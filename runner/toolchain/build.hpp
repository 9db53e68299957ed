#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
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

    // This machine's. Relative inputs are taken from `task_folder`.
    [[nodiscard]] ObjectCache cache(const fs::path& task_folder) const;
    // The names of the files that hold it.
    [[nodiscard]] std::set<std::string> submission_names() const;
};

// The working folder's links to the task's files. That folder is writable, so they can only be checked afterwards.
class TaskLinks {
public:
    void add(const fs::path& target, const fs::path& link);
    // The name of a file whose link was replaced, even for a while, or "".
    [[nodiscard]] std::string find_replaced() const;

private:
    std::map<fs::path, std::string> m_stamps;
};

// What a build leaves for the stages to start.
struct HarnessProgram {
    // Lacks the harness's arguments and all that belongs to one stage.
    ConfinedCommand command;
    // Merged in last, so that they come before a profiler's.
    Environment startup_variables;
    // Read-only. The working folder starts with a symlink to each of its entries.
    fs::path files;
    // The one of them that is copied instead, so that it has a writable folder around it; or none.
    fs::path copied_file;
    // Laid out as a box, whose folders start as they are here.
    fs::path start;

    // The box for one start. It has the same path every time, so what was built in one is still fresh in the next.
    [[nodiscard]] fs::path box_path() const { return files.parent_path() / "box"; }
    [[nodiscard]] TaskLinks furnish(const Box& box) const;
};

struct Build {
    // passed, compile_error, cancelled, or error if no submission could have been built.
    Verdict verdict = Verdict::passed;
    std::string reason;
    std::optional<CompileResult> compilation;
    std::vector<KernelResources> resources;
    std::vector<std::string> warnings;
    HarnessProgram program;
    // A Python submission failed as a script, which may or may not mean that it fails as a module.
    bool doubtful = false;
    // Makes the same program with python/no_submission.py for a submission. Empty unless that can be done.
    std::function<HarnessProgram()> harness_alone;

    std::string compiler;
    std::string compiler_version;
    std::string torch_version;
};

inline constexpr std::string_view k_disk_is_full =
    "the disk of this machine is full; free some space where TMPDIR points";

// What a job is built with. Nothing if the machine lacks it.
using Toolchain = std::variant<std::monostate, Tool, PythonInstall>;

[[nodiscard]] Toolchain find_toolchain(Lang lang);

void write_task(const Config& config, const fs::path& task_folder);

// Once for the whole job.
[[nodiscard]] Build build_job(const BuildContext& context, const Toolchain& toolchain);

}  // namespace kernelpad
