#pragma once

#include <fmt/format.h>

#include "common/base/limits.hpp"
#include "runner/toolchain/build.hpp"

namespace kernelpad {

inline constexpr std::size_t k_compiler_output_bytes = 2 * k_mib;

// One run of the compiler.
struct BuildStep {
    // What the step does, such as "compiling eval.cu".
    std::string action;
    std::vector<std::string> argv;
    // The step may read these paths as well as those that every step may.
    std::vector<fs::path> read_only;
    Ending ending;
    CompilerOutput output;
    std::optional<Inputs> inputs;
    bool is_link = false;
    bool cached = false;
    bool met_full_disk = false;
    std::string cache_trouble;

    [[nodiscard]] bool failed() const { return !exited_cleanly(ending); }
};

// Returns the step's first error and what follows it, on one line.
[[nodiscard]] std::string quote_error(const BuildStep& step);

// The compiler's runs for one task, each confined, and all under one deadline.
class NativeSteps {
public:
    NativeSteps(const BuildContext& context, const fs::path& task_folder, Tool compiler);

    // Returns a step for each source. Unless one of them failed, the step that links program/eval.out follows.
    [[nodiscard]] std::vector<BuildStep> compile_and_link() const;
    // Links the objects of all sources except those that are left out.
    [[nodiscard]] BuildStep link(const std::set<std::string>& left_out, const std::vector<std::string>& flags,
                                 const fs::path& destination) const;
    // Writes a listing of a source that has been compiled. Returns why it could not, or "".
    [[nodiscard]] std::string write_listing(std::size_t index, Emit kind, const fs::path& folder) const;

    // Whether the step is known to have read no file of the submission.
    [[nodiscard]] bool is_without_submission(const BuildStep& step) const;
    // Whether that holds for each of the task's own sources. `steps` are those of compile_and_link().
    [[nodiscard]] bool task_is_without_submission(const std::vector<BuildStep>& steps) const;

    // The sources that are compiled, which leaves out headers.
    [[nodiscard]] const std::vector<const SourceFile*>& sources() const { return m_sources; }

private:
    [[nodiscard]] ConfinedCommand compiler_command() const;
    [[nodiscard]] std::vector<BuildStep> compile_all() const;
    [[nodiscard]] BuildStep compile(std::size_t index) const;
    void run(const Box& box, BuildStep& step, const fs::path& product, const fs::path& destination) const;
    [[nodiscard]] std::vector<std::string> flags_with(std::vector<Define> defines) const;
    // Leaves out the macros that a source of the task does not use.
    [[nodiscard]] std::vector<std::string> flags_for(std::size_t index) const;
    [[nodiscard]] bool preprocesses(std::size_t index, const std::vector<Define>& defines,
                                    const std::string& header) const;
    [[nodiscard]] std::string cache_key(const SourceFile& source, const std::vector<std::string>& flags) const;

    [[nodiscard]] fs::path object_path(std::size_t index) const {
        return m_job / "objects" / fmt::format("{}.o", index);
    }

    const BuildContext& m_context;
    const Config& m_config;
    fs::path m_job;
    fs::path m_task;
    Tool m_compiler;
    std::string m_arch;
    std::vector<const SourceFile*> m_sources;
    ObjectCache m_cache;
    std::chrono::steady_clock::time_point m_deadline;
};

}  // namespace kernelpad
