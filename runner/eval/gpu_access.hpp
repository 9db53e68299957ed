#pragma once

#include <future>

#include "runner/toolchain/build.hpp"

// The runner finds GPUs from outside the sandbox. If a job could not use them inside it, the job would crash through no
// fault of the submitter's, or fall back to the CPU and be ranked under the GPU's name.
namespace kernelpad {

// Lists the devices from inside a sandbox like a job's, and throws if any is out of reach. `python` is the job's
// interpreter, if it has one: who may read its files decides which user the sandbox runs as.
void require_gpu_access(const Sandbox& sandbox, const Gpus& gpus, const PythonInstall* python);

// Does that if the job may use a GPU, when get() is called on the answer. Call it after the build, and before any
// verdict is given. Both arguments must outlive it.
[[nodiscard]] std::future<void> start_gpu_access_check(const BuildContext& context, const Toolchain& toolchain);

}  // namespace kernelpad
