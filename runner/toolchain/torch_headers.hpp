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
// A wrapper (python/compiler.py) stands before the compiler in the sandbox. It adds a precompiled header to a command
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

    // Nothing unless the job may build an extension, the compiler is GCC and the cache is on.
    [[nodiscard]] static std::optional<TorchHeaders> for_job(const BuildContext& context, const PythonInstall& python);

    [[nodiscard]] static std::optional<TorchHeaders> for_machine(const BuildContext& context,
                                                                 const PythonInstall& python);

    // Gives the program the wrapper. It finds no header until they are fetched, which takes a while.
    void offer_to(HarnessProgram& program);
    void fetch();
    // The files from which the fetched headers were made. A compiler that uses one does not open them again.
    [[nodiscard]] const Inputs& inputs() const { return m_inputs; }

    // Call once the pre-compile step has ended. Whether a header is now worth making.
    [[nodiscard]] bool learn_from(const Box& box);

    [[nodiscard]] bool has_demands() const { return !read_demands().empty(); }
    // For the latest ways of compiling. Each takes half a minute.
    void make_missing();

private:
    // One way of compiling that has been seen on this machine.
    struct Demand {
        Flags flags;
        // The jobs that found no header for it, since one was last made.
        std::uint64_t misses = 0;
        // Of its header, if one was ever made.
        std::uint64_t bytes = 0;
    };

    TorchHeaders(const BuildContext& context, const PythonInstall& python, Tool compiler);

    [[nodiscard]] std::vector<Demand> read_demands() const;
    void write_demands(const std::vector<Demand>& demands) const;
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
    // The compiler, seeing only the machine.
    ConfinedCommand m_command;
    std::vector<Flags> m_offered;
    Inputs m_inputs;
};

}  // namespace kernelpad
