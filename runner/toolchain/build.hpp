#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "common/job/config.hpp"
#include "common/job/result.hpp"
#include "runner/start/starter.hpp"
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
    // This is set if the job takes turns with others in the sandbox's folder, and shares their fork servers.
    WarmBoxes* shared_boxes = nullptr;

    // Opens this machine's build cache. Relative inputs are taken from `task_folder`.
    [[nodiscard]] ObjectCache cache(const fs::path& task_folder,
                                    FileComparison comparison = FileComparison::content) const;
    // Returns the names of the files that hold the submission.
    [[nodiscard]] std::set<std::string> submission_names() const;
};

struct Build {
    // The verdict is passed, compile_error or cancelled, or else error if no submission could have been built.
    Verdict verdict = Verdict::passed;
    std::string reason;
    std::optional<CompileResult> compilation;
    std::vector<KernelResources> resources;
    std::vector<std::string> warnings;
    std::unique_ptr<ProgramStarter> starter;
    // The folder with what the config's `emit` asks for, or none.
    fs::path listings;
    // Whether the pre-compile step was forked from the fork server.
    bool is_warm = false;
    // A later job would gain from `kernelpad-runner --prepare`.
    bool wants_preparation = false;
    // A Python submission failed as a script, which may or may not mean that it fails as a module.
    bool failed_as_script = false;
    // Links the objects of the task's own sources with more flags, and returns the linker's errors or "". It is empty
    // unless the build is native and those sources are known to have read no file of the submission.
    std::function<std::string(const std::vector<std::string>& flags, const fs::path& program)> link_alone;

    std::string compiler;
    std::string compiler_version;
    std::string torch_version;
};

inline constexpr std::string_view k_disk_is_full =
    "the disk of this machine is full; free some space where TMPDIR points";

inline const fs::file_time_type k_time_of_sources =
    std::chrono::file_clock::from_sys(std::chrono::sys_seconds(std::chrono::sys_days(std::chrono::year(2020) / 1 / 1)));

// The compiler or interpreter of a job's language, or std::monostate if the machine lacks it.
using Toolchain = std::variant<std::monostate, Tool, PythonInstall>;

[[nodiscard]] Toolchain find_toolchain(Lang lang);

void write_task(const Config& config, const fs::path& task_folder);

// Writes the task's files and builds them, once for the whole job.
[[nodiscard]] Build build_job(const BuildContext& context, const Toolchain& toolchain);

}  // namespace kernelpad
