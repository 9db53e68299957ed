#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/files.hpp"

namespace kernelpad {

// The interpreter behind `python3`, which may be a shim, a venv or a conda environment.
struct PythonInstall {
    fs::path executable;
    std::string version;
    std::vector<fs::path> prefixes;
    std::vector<fs::path> module_path;
    // Where `pip install --user` put packages, or "".
    std::string user_base;
    std::string torch_version;
    // Whether PyTorch was built for ROCm.
    bool torch_uses_hip = false;
    // The installed packages that write into their own folder, by name.
    std::map<std::string, fs::path> self_writing_packages;
    // The installed packages that a warm start may import ahead.
    std::vector<std::string> heavy_packages;
};

// Returns nothing if there is no python3 on PATH. Throws if there is one and it does not work.
[[nodiscard]] std::optional<PythonInstall> find_python();

// Returns the text of a file in toolchain/python/.
[[nodiscard]] std::string_view python_script(std::string_view name);

}  // namespace kernelpad
