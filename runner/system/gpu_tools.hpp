#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/files.hpp"
#include "runner/system/gpu.hpp"

// A tool that is missing, fails or prints nothing has found no device.
namespace kernelpad {

// For each device, the values that nvidia-smi knows of the fields asked for.
using SmiRow = std::map<std::string, std::string>;
[[nodiscard]] std::vector<SmiRow> query_nvidia_smi(const std::vector<std::string>& fields);

// From the field pci.bus_id, as GpuDevice spells it.
[[nodiscard]] std::string pci_address_of(const SmiRow& row);

[[nodiscard]] Gpus ask_nvidia_smi();
[[nodiscard]] Gpus read_kfd_topology(const fs::path& nodes);
[[nodiscard]] Gpus ask_rocm_smi();

}  // namespace kernelpad
