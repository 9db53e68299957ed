#pragma once

#include <string>

#include "common/job/config.hpp"
#include "runner/system/gpu.hpp"

namespace kernelpad {

// Says which devices the job asks for and the machine lacks, or returns "".
[[nodiscard]] std::string lack_of_devices(const Config& config, const Gpus& gpus, Runtime runtime);

}  // namespace kernelpad
