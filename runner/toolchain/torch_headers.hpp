#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runner/toolchain/build.hpp"
#include "runner/toolchain/object_cache.hpp"
#include "runner/toolchain/python_install.hpp"
#include "runner/toolchain/tools.hpp"

// Precompiled <torch/extension.h>, which nearly halves the build of a PyTorch extension's C++ source.
//
// A wrapper (python/compiler.py) takes the compiler's place in the sandbox. It adds a precompiled header to a command
// whose flags are the ones that the header was made with, and logs the flags. From that log the runner learns what
// is worth making, whatever the version of PyTorch.
//
// A submission can forge the log, so all it can choose is flags from a fixed list and folders of the machine. The
// header is then made in a sandbox of its own that shows nothing of the submission, and is read-only ever after.
namespace kernelpad {

// Guesses from the job's sources whether it builds a PyTorch extension.
[[nodiscard]] bool may_build_extension(const Config& config);

class TorchHeaders {
public:
    using Flags = std::vector<std::string>;

    // Returns nothing unless the job may build an extension, the compiler is GCC and the cache is on.
    [[nodiscard]] static std::optional<TorchHeaders> for_job(const BuildContext& context, const PythonInstall& python);

    [[nodiscard]] static std::optional<TorchHeaders> for_machine(const BuildContext& context,
                                                                 const PythonInstall& python);

    // Gives the program the wrappers for the C++ compiler and nvcc. The first finds no header until fetch() has run.
    void add_wrappers_to(HarnessProgram& program);
    void fetch();
    // The files from which the fetched headers were made. A compiler that uses one does not open them again.
    [[nodiscard]] const Inputs& inputs() const { return m_inputs; }

    // Call this after the pre-compile step. Returns whether a header is now worth making.
    [[nodiscard]] bool learn_from(const Box& box);

    [[nodiscard]] bool has_flag_sets() const { return !read_flag_sets().empty(); }
    // Makes the headers for the flag sets that were used last. Each takes half a minute.
    void make_missing();

private:
    // A set of compiler flags that a job has used on this machine.
    struct FlagSet {
        Flags flags;
        // How many jobs found no header for it since one was last made.
        std::uint64_t misses = 0;
        // The size of its header, if one was ever made.
        std::uint64_t bytes = 0;
    };

    TorchHeaders(const BuildContext& context, const PythonInstall& python, Tool compiler);

    [[nodiscard]] std::vector<FlagSet> read_flag_sets() const;
    void write_flag_sets(const std::vector<FlagSet>& demands) const;
    [[nodiscard]] std::optional<Flags> first_logged(const Box& box) const;
    [[nodiscard]] bool is_folder_of_machine(fs::path folder) const;
    [[nodiscard]] std::uint64_t make_header(const Flags& flags) const;
    // Where a job finds the header's text. The precompiled form goes beside it.
    [[nodiscard]] fs::path header_for(const Flags& flags) const;
    [[nodiscard]] std::string key_of(const Flags& flags) const;

    const BuildContext& m_context;
    const PythonInstall& m_python;
    Tool m_compiler;
    fs::path m_folder;
    ObjectCache m_cache;
    // This command runs the compiler with none of the job's files in view.
    ConfinedCommand m_command;
    std::vector<Flags> m_fetched;
    Inputs m_inputs;
};

}  // namespace kernelpad
