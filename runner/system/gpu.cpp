#include "runner/system/gpu.hpp"

#include <algorithm>

#include "common/base/environment.hpp"
#include "common/text/text.hpp"
#include "runner/system/gpu_library.hpp"
#include "runner/system/gpu_tools.hpp"
#include "runner/system/kernel_files.hpp"

namespace kernelpad {
namespace {

// The vendors' tools ignore these variables, and would list devices that the job was not given.
bool devices_are_chosen(Runtime runtime) {
    const Environment environment = current_environment();
    return environment.contains("CUDA_VISIBLE_DEVICES") ||
           (runtime == Runtime::rocm &&
            (environment.contains("HIP_VISIBLE_DEVICES") || environment.contains("ROCR_VISIBLE_DEVICES")));
}

Gpus ask_gpu_tools(Runtime runtime) {
    if (runtime == Runtime::cuda) {
        return ask_nvidia_smi();
    }
    Gpus gpus = read_kfd_topology("/sys/class/kfd/kfd/topology/nodes");
    return gpus.devices.empty() ? ask_rocm_smi() : gpus;
}

// HIP is slow to load and finds nothing without one of these files. CUDA may create its device files as it starts.
bool is_library_worth_asking(Runtime runtime, Runtime wanted) {
    std::error_code missing;
    return runtime == Runtime::cuda || runtime == wanted || fs::exists("/dev/kfd", missing) ||
           fs::exists("/dev/dxg", missing);
}

Gpus find_gpus_of(Runtime runtime, Runtime wanted) {
    std::optional<std::vector<GpuDevice>> devices =
        is_library_worth_asking(runtime, wanted) ? ask_gpu_library(runtime) : std::nullopt;
    Gpus gpus = devices && (!devices->empty() || devices_are_chosen(runtime))
                    ? Gpus{.runtime = runtime, .devices = *std::move(devices), .are_listed_by_library = true}
                    : ask_gpu_tools(runtime);
    if (!gpus.devices.empty() && gpus.driver_version.empty()) {
        const char* file = runtime == Runtime::cuda ? "/sys/module/nvidia/version" : "/sys/module/amdgpu/version";
        gpus.driver_version = trim(read_kernel_file(file));
    }
    if (!gpus.devices.empty() && gpus.driver_version.empty() && runtime == Runtime::cuda) {
        gpus.driver_version = ask_nvidia_smi().driver_version;
    }
    if (!gpus.devices.empty() && gpus.devices.front().uuid.empty() && runtime == Runtime::cuda) {
        add_nvidia_uuids(gpus.devices);
    }
    return gpus;
}

}  // namespace

Gpus find_gpus(Runtime wanted) {
    const Runtime first = wanted == Runtime::rocm ? Runtime::rocm : Runtime::cuda;
    for (const Runtime runtime : {first, first == Runtime::cuda ? Runtime::rocm : Runtime::cuda}) {
        if (Gpus gpus = find_gpus_of(runtime, wanted); !gpus.devices.empty()) {
            return gpus;
        }
    }
    return {};
}

std::vector<std::string> gpu_device_nodes() {
    std::vector<std::string> nodes;
    for (const char* folder : {"/dev", "/dev/dri", "/dev/nvidia-caps"}) {
        std::error_code missing;
        for (const fs::directory_entry& entry : fs::directory_iterator(folder, missing)) {
            const std::string name = entry.path().filename();
            // dxg is the GPU under WSL.
            const bool is_gpu =
                name.starts_with("nvidia") || name.starts_with("renderD") || name == "kfd" || name == "dxg";
            if (is_gpu && entry.is_character_file(missing)) {
                nodes.push_back(entry.path());
            }
        }
    }
    return nodes;
}

}  // namespace kernelpad
