#pragma once

#include <optional>

#include "runner/toolchain/torch_headers.hpp"

namespace kernelpad {

// Runs a Python submission once as a script, as kernelbot does, so that the stages find its extensions built. This is
// only an optimisation, so it gives `build` a failing verdict only for a failure that the stages would be sure to
// repeat.
void run_precompile_step(const BuildContext& context, const PythonInstall& python, const fs::path& script,
                         std::optional<TorchHeaders>& headers, Build& build);

}  // namespace kernelpad
