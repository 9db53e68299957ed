#include "runner/system/gpu_library.hpp"

#include <array>
#include <iostream>

#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include "common/base/encoding.hpp"
#include "common/base/process.hpp"
#include "common/json/fields.hpp"
#include "common/text/text.hpp"

namespace kernelpad {
namespace {

// Our lines have this prefix, since a driver may write to stdout too.
constexpr std::string_view k_device_line = "device ";
constexpr int k_text_bytes = 256;
constexpr std::size_t k_uuid_bytes = 16;

class VendorLibrary {
public:
    explicit VendorLibrary(const std::vector<std::string>& names) {
        for (auto name = names.begin(); name != names.end() && m_handle == nullptr; ++name) {
            m_handle = dlopen(name->c_str(), RTLD_LAZY | RTLD_LOCAL);
        }
    }

    explicit operator bool() const { return m_handle != nullptr; }

    // Returns true if the function exists and succeeds.
    template <typename... Arguments>
    bool call(const char* function, Arguments... arguments) const {
        void* address = dlsym(m_handle, function);
        return address != nullptr && reinterpret_cast<int (*)(Arguments...)>(address)(arguments...) == 0;
    }

    [[nodiscard]] std::string text(const char* function, int device) const {
        std::array<char, k_text_bytes + 1> buffer{};
        call(function, buffer.data(), k_text_bytes, device);
        return buffer.data();
    }

    // Returns "" if the function is missing or fails, or the device has no UUID.
    [[nodiscard]] std::string uuid_bytes(const char* function, int device) const {
        std::string bytes(k_uuid_bytes, '\0');
        const bool is_known =
            call(function, bytes.data(), device) && bytes.find_first_not_of('\0') != std::string::npos;
        return is_known ? bytes : "";
    }

private:
    void* m_handle = nullptr;
};

std::string format_uuid(std::string_view bytes) {
    if (bytes.empty()) {
        return {};
    }
    const std::string hex = hex_encode(bytes);
    return fmt::format("GPU-{}-{}-{}-{}-{}", hex.substr(0, 8), hex.substr(8, 4), hex.substr(12, 4), hex.substr(16, 4),
                       hex.substr(20));
}

// Only the second version tells the MIG instances of one GPU apart.
std::string cuda_uuid(const VendorLibrary& cuda, int device) {
    const std::string bytes = cuda.uuid_bytes("cuDeviceGetUuid_v2", device);
    return format_uuid(bytes.empty() ? cuda.uuid_bytes("cuDeviceGetUuid", device) : bytes);
}

// HIP gives the hexadecimal digits that rocminfo prints, or "XX" for a device without an id.
std::string hip_uuid(const VendorLibrary& hip, int device) {
    const std::string bytes = hip.uuid_bytes("hipDeviceGetUuid", device);
    if (bytes.empty() || bytes.starts_with("XX")) {
        return {};
    }
    return hex_decode(bytes) ? "GPU-" + bytes : format_uuid(bytes);
}

GpuDevice cuda_device(const VendorLibrary& cuda, int ordinal) {
    constexpr int capability_major = 75;
    constexpr int capability_minor = 76;
    int device = ordinal;
    int major = 0;
    int minor = 0;
    std::size_t memory = 0;
    cuda.call("cuDeviceGet", &device, ordinal);
    cuda.call("cuDeviceGetAttribute", &major, capability_major, device);
    cuda.call("cuDeviceGetAttribute", &minor, capability_minor, device);
    cuda.call("cuDeviceTotalMem_v2", &memory, device);
    return {.name = cuda.text("cuDeviceGetName", device),
            .arch = major == 0 ? "" : fmt::format("{}{}", major, minor),
            .memory_bytes = memory,
            .pci_address = cuda.text("cuDeviceGetPCIBusId", device),
            .uuid = cuda_uuid(cuda, device)};
}

// Only hipDeviceProp_t holds the architecture ("gfx942:sramecc+:xnack-"), at an offset that differs between releases.
std::string hip_arch(const VendorLibrary& hip, int device) {
    std::string properties(8192, '\0');
    hip.call("hipGetDeviceProperties", properties.data(), device);
    const std::size_t start = properties.find("gfx", k_text_bytes);
    if (start == std::string::npos) {
        return {};
    }
    return properties.substr(start, properties.find_first_not_of("0123456789abcdef", start + 3) - start);
}

GpuDevice hip_device(const VendorLibrary& hip, int device) {
    std::size_t memory = 0;
    hip.call("hipDeviceTotalMem", &memory, device);
    return {.name = hip.text("hipDeviceGetName", device),
            .arch = hip_arch(hip, device),
            .memory_bytes = memory,
            .pci_address = hip.text("hipDeviceGetPCIBusId", device),
            .uuid = hip_uuid(hip, device)};
}

}  // namespace

std::vector<std::string> gpu_library_names(Runtime runtime) {
    if (runtime == Runtime::cuda) {
        return {"libcuda.so.1"};
    }
    return {"libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5",
            get_env("ROCM_PATH").value_or("/opt/rocm") + "/lib/libamdhip64.so"};
}

void list_devices(Runtime runtime) {
    const VendorLibrary library(gpu_library_names(runtime));
    const bool cuda = runtime == Runtime::cuda;
    int count = 0;
    if (library && (cuda ? library.call("cuInit", 0U) && library.call("cuDeviceGetCount", &count)
                         : library.call("hipGetDeviceCount", &count))) {
        for (int i = 0; i < count; ++i) {
            const GpuDevice device = cuda ? cuda_device(library, i) : hip_device(library, i);
            const json::object line{{"name", device.name},
                                    {"arch", device.arch},
                                    {"memory_bytes", device.memory_bytes},
                                    {"pci_address", to_lower(device.pci_address)},
                                    {"uuid", device.uuid}};
            std::cout << '\n' << k_device_line << write_json(line) << '\n' << std::flush;
        }
    }
    // exit() would run the driver's clean-up, which is slow and leaks memory.
    _exit(library ? 0 : 1);
}

std::optional<std::vector<GpuDevice>> ask_gpu_library(Runtime runtime) {
    const std::optional<ToolOutput> output =
        run_tool({.argv = {own_executable(), std::string(k_list_devices_argument), std::string(name_of(runtime))}},
                 k_gpu_library_timeout);
    if (!output || output->timed_out || output->exit_code != 0) {
        return std::nullopt;
    }
    std::vector<GpuDevice> devices;
    for (const std::string_view line : split_lines(output->out)) {
        if (line.starts_with(k_device_line) && line.substr(k_device_line.size()).starts_with('{')) {
            const json::value value = parse_json(line.substr(k_device_line.size()), "the list of devices");
            const Fields fields(value, "device");
            devices.push_back({.name = fields.text("name"),
                               .arch = fields.text("arch"),
                               .memory_bytes = fields.get<std::uint64_t>("memory_bytes"),
                               .pci_address = fields.text("pci_address"),
                               .uuid = fields.text("uuid")});
        }
    }
    return devices;
}

}  // namespace kernelpad
