#include "runner/sandbox/variables.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/text/text.hpp"

namespace kernelpad {
namespace {

// clang-format off
constexpr std::array k_allowed_variables{
    "LANG", "LC_*", "TZ", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS",
    "CC", "CXX", "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "LD_LIBRARY_PATH", "MAX_JOBS",
    "PYTHONPATH", "TORCH_CUDA_ARCH_LIST", "PYTORCH_ROCM_ARCH", "PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_HIP_ALLOC_CONF",
    "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "CUDA_MODULE_LOADING", "CUDA_HOME", "CUDA_PATH", "CUTLASS_PATH",
    "NVCC_CCBIN", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NCCL_*", "RCCL_*",
    "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "HIP_FORCE_DEV_KERNARG", "HSA_*",
    "ROCM_PATH", "ROCM_HOME", "HIP_PATH", "HIP_CLANG_PATH", "HIP_DEVICE_LIB_PATH",
};
// clang-format on

bool matches_name(std::string_view name, std::string_view pattern) {
    return pattern.ends_with('*') ? name.starts_with(pattern.substr(0, pattern.size() - 1)) : name == pattern;
}

bool is_search_path(std::string_view name) {
    return name == "PATH" || name == "PYTHONPATH" || name == "LD_LIBRARY_PATH";
}

}  // namespace

Environment allowed_variables(const Environment& environment, const std::vector<std::string>& extra) {
    Environment allowed = environment;
    std::erase_if(allowed, [&](const auto& variable) {
        const auto names_it = [&](std::string_view pattern) { return matches_name(variable.first, pattern); };
        return std::ranges::none_of(k_allowed_variables, names_it) && std::ranges::none_of(extra, names_it);
    });
    // An empty or relative entry would stand for the working folder, which the submission can write.
    for (auto& [name, value] : allowed) {
        if (is_search_path(name)) {
            std::vector<std::string_view> entries = split(value, ':');
            std::erase_if(entries, [](std::string_view entry) { return !entry.starts_with('/'); });
            value = fmt::format("{}", fmt::join(entries, ":"));
        }
    }
    return allowed;
}

std::vector<fs::path> search_path(const Environment& environment, const std::string& name) {
    std::vector<fs::path> entries;
    if (const auto variable = environment.find(name); variable != environment.end()) {
        for (const std::string_view entry : split(variable->second, ':')) {
            if (!entry.empty()) {
                entries.emplace_back(entry);
            }
        }
    }
    return entries;
}

void merge_variables(Environment& environment, const Environment& added) {
    for (const auto& [name, value] : added) {
        std::string& current = environment[name];
        current = is_search_path(name) && !current.empty() ? fmt::format("{}:{}", value, current) : value;
    }
}

}  // namespace kernelpad
