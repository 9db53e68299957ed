#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/files.hpp"
#include "runner/system/gpu.hpp"

// A tool that is missing, fails or prints nothing has found no device.
namespace kernelpad {

// A row holds the fields that nvidia-smi knows for one device.
using SmiRow = std::map<std::string, std::string>;
[[nodiscard]] std::vector<SmiRow> query_nvidia_smi(const std::vector<std::string>& fields);

// Converts the field pci.bus_id to the form that GpuDevice uses.
[[nodiscard]] std::string pci_address_of(const SmiRow& row);

[[nodiscard]] Gpus ask_nvidia_smi();
// Finds each device by its PCI address.
void add_nvidia_uuids(std::vector<GpuDevice>& devices);
[[nodiscard]] Gpus read_kfd_topology(const fs::path& nodes);
[[nodiscard]] Gpus ask_rocm_smi();

}  // namespace kernelpad
