#include "runner/system/gpu_tools.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/base/limits.hpp"
#include "common/base/process.hpp"
#include "common/json/json.hpp"
#include "common/text/text.hpp"
#include "runner/system/kernel_files.hpp"

namespace kernelpad {
namespace {

constexpr std::chrono::seconds k_smi_timeout{30};

std::string smi_output(std::vector<std::string> argv) {
    const std::optional<ToolOutput> output = run_tool({.argv = std::move(argv)}, k_smi_timeout);
    return output && !output->timed_out && output->exit_code == 0 ? output->out : std::string();
}

std::optional<GpuDevice> read_kfd_node(const fs::path& node) {
    const std::string properties = read_kernel_file(node / "properties");
    const auto property = [&](const char* key) { return kernel_number(properties, key).value_or(0); };
    const std::uint64_t version = property("gfx_target_version");
    if (version == 0) {
        return std::nullopt;
    }
    const std::uint64_t location = property("location_id");
    GpuDevice device{
        .arch = fmt::format("gfx{}{:x}{:x}", version / 10'000, version / 100 % 100, version % 100),
        .memory_bytes = kernel_number(read_kernel_file(node / "mem_banks/0/properties"), "size_in_bytes").value_or(0),
        .pci_address = fmt::format("{:04x}:{:02x}:{:02x}.{}", property("domain"), location / 256, location % 256 / 8,
                                   location % 8),
    };
    if (const std::uint64_t id = property("unique_id"); id != 0) {
        device.uuid = fmt::format("GPU-{:016x}", id);
    }
    device.name = trim(read_kernel_file("/sys/bus/pci/devices/" + device.pci_address + "/product_name"));
    if (device.name.empty()) {
        device.name = "AMD " + device.arch;
    }
    return device;
}

// Releases differ in the case of their keys.
std::string rocm_smi_value(const json::value& section, std::string_view key) {
    if (const json::object* members = section.if_object()) {
        for (const auto& member : *members) {
            if (to_lower(member.key()) == key && member.value().is_string() && member.value() != "N/A") {
                return std::string(member.value().get_string());
            }
        }
    }
    return {};
}

// rocm-smi writes the id as "0x" and its digits.
std::string rocm_smi_uuid(const json::value& section) {
    const std::string id = to_lower(rocm_smi_value(section, "unique id"));
    const bool is_known = id.starts_with("0x") && id.find_first_not_of('0', 2) != std::string::npos;
    return is_known ? fmt::format("GPU-{:0>16}", id.substr(2)) : "";
}

}  // namespace

std::vector<SmiRow> query_nvidia_smi(const std::vector<std::string>& fields) {
    const std::string output = smi_output(
        {"nvidia-smi", fmt::format("--query-gpu={}", fmt::join(fields, ",")), "--format=csv,noheader,nounits"});
    std::vector<SmiRow> rows;
    for (const std::string_view line : split_lines(output)) {
        const std::vector<std::string_view> values = split(line, ',');
        if (values.size() != fields.size()) {
            continue;
        }
        SmiRow& row = rows.emplace_back();
        for (std::size_t i = 0; i < fields.size(); ++i) {
            // An unknown value reads [N/A] or [Not Supported].
            if (!trim(values[i]).starts_with('[')) {
                row[fields[i]] = trim(values[i]);
            }
        }
    }
    return rows;
}

std::string pci_address_of(const SmiRow& row) {
    // nvidia-smi gives the domain eight digits.
    constexpr std::size_t length = std::string_view("0000:3b:00.0").size();
    const auto id = row.find("pci.bus_id");
    return id == row.end() || id->second.size() < length ? "" : to_lower(id->second.substr(id->second.size() - length));
}

Gpus ask_nvidia_smi() {
    Gpus gpus{.runtime = Runtime::cuda};
    for (SmiRow& row : query_nvidia_smi({"name", "compute_cap", "memory.total", "driver_version", "pci.bus_id"})) {
        gpus.driver_version = row["driver_version"];
        gpus.devices.push_back({.name = row["name"],
                                .arch = replace_all(row["compute_cap"], ".", ""),
                                .memory_bytes = parse_number<std::uint64_t>(row["memory.total"]).value_or(0) * k_mib,
                                .pci_address = pci_address_of(row)});
    }
    return gpus;
}

void add_nvidia_uuids(std::vector<GpuDevice>& devices) {
    for (SmiRow& row : query_nvidia_smi({"pci.bus_id", "uuid"})) {
        const auto device = std::ranges::find(devices, pci_address_of(row), &GpuDevice::pci_address);
        if (device != devices.end() && row["uuid"].starts_with("GPU-")) {
            device->uuid = row["uuid"];
        }
    }
}

Gpus read_kfd_topology(const fs::path& nodes) {
    Gpus gpus{.runtime = Runtime::rocm};
    for (const int number : numbered_entries(nodes)) {
        if (std::optional<GpuDevice> device = read_kfd_node(nodes / std::to_string(number))) {
            gpus.devices.push_back(*std::move(device));
        }
    }
    return gpus;
}

Gpus ask_rocm_smi() {
    const std::string output =
        smi_output({"rocm-smi", "--showproductname", "--showbus", "--showuniqueid", "--showdriverversion", "--json"});
    json::value sections;
    try {
        // Warnings may come before the JSON.
        sections = parse_json(output.substr(std::min(output.find('{'), output.size())), "rocm-smi's output");
    } catch (const Error&) {
        return {};
    }
    Gpus gpus{.runtime = Runtime::rocm};
    for (const auto& section : sections.as_object()) {
        if (std::string_view(section.key()).starts_with("card")) {
            gpus.devices.push_back({.name = rocm_smi_value(section.value(), "card series"),
                                    .arch = rocm_smi_value(section.value(), "gfx version"),
                                    .pci_address = to_lower(rocm_smi_value(section.value(), "pci bus")),
                                    .uuid = rocm_smi_uuid(section.value())});
        } else if (section.key() == "system") {
            gpus.driver_version = rocm_smi_value(section.value(), "driver version");
        }
    }
    return gpus;
}

}  // namespace kernelpad
