#include "launcher/setup/machine_checks.hpp"

#include <fmt/core.h>

#include "common/base/process.hpp"
#include "common/base/version.hpp"
#include "common/json/fields.hpp"
#include "common/text/text.hpp"
#include "launcher/backends/local/local_backend.hpp"

namespace kernelpad {
namespace {

struct ToolNeed {
    const char* name;
    // If this is set, only a machine with that kind of GPU needs the tool.
    std::optional<Runtime> runtime;
    const char* purpose;
    const char* cure;
};

constexpr std::array k_tool_needs{
    ToolNeed{"g++", std::nullopt, "cpp tasks", "install g++ 12 or newer"},
    ToolNeed{"python3", std::nullopt, "py tasks", "put a working python3 on PATH"},
    ToolNeed{"nvcc", Runtime::cuda, "cu tasks", "install the CUDA Toolkit and put its bin folder on PATH"},
    ToolNeed{"hipcc", Runtime::rocm, "hip tasks", "install ROCm and put its bin folder on PATH"},
    ToolNeed{"ncu", Runtime::cuda, "CUDA counters in profiles", "install Nsight Compute and put ncu on PATH"},
    ToolNeed{"rocprofv3", Runtime::rocm, "ROCm profiles", "install rocprofiler-sdk, from ROCm 6.2 or newer"},
};

CheckResult check_version(const fs::path& runner, const Fields& description) {
    const std::string detail = fmt::format("{} {}", runner.string(), description.text("version"));
    if (description.text("version") == version()) {
        return {"runner", Severity::ok, detail};
    }
    return {"runner", Severity::warning, fmt::format("{}, but kernelpad is {}", detail, version()),
            "install the two together"};
}

CheckResult check_sandbox(const Fields& description) {
    const std::string level = description.text("isolation");
    const std::string note = description.text("isolation_note");
    const std::string cure = description.text("isolation_cure");
    if (level.empty()) {
        return {"sandbox", Severity::problem, note, cure};
    }
    if (level != "bubblewrap") {
        return {"sandbox", Severity::warning, fmt::format("{}: {}", level, note), cure};
    }
    return {"sandbox", Severity::ok, level};
}

CheckResult check_device(const Fields& description, Runtime present, const std::optional<Gpu>& wanted) {
    const Fields system = description.object("system");
    const std::string driver = description.object("machine").text("driver_version");
    const std::string detail =
        present == Runtime::cpu
            ? "none"
            : fmt::format("{} x {} ({}{}{})", system.get<std::int64_t>("device_count"), trim(system.text("gpu")),
                          name_of(present), driver.empty() ? "" : ", driver ", driver);
    if (wanted && wanted->runtime != Runtime::cpu && wanted->runtime != present) {
        return {"GPU", Severity::problem,
                fmt::format("{}, but {} needs {}", detail, wanted->name, name_of(wanted->runtime)),
                wanted->runtime == Runtime::cuda
                    ? "check that nvidia-smi lists the device; a container needs --gpus"
                    : "check that this user may open /dev/kfd and /dev/dri; a container needs both passed in"};
    }
    if (present == Runtime::cpu) {
        return {"GPU", Severity::note, "none, so cu and hip tasks can only be compiled here (--mode compile)"};
    }
    return {"GPU", Severity::ok, detail};
}

CheckResult check_tool(const ToolNeed& need, const Fields& toolchains, Runtime runtime) {
    if (const std::optional<std::string> found = toolchains.find<std::string>(need.name)) {
        return {need.name, Severity::ok, *found};
    }
    const std::string detail = fmt::format("not found; {} need it", need.purpose);
    if (need.runtime && need.runtime != runtime) {
        return {need.name, Severity::note, detail};
    }
    return {need.name, Severity::warning, detail, need.cure};
}

CheckResult check_torch(const Fields& system) {
    if (const std::string torch = system.text("torch"); !torch.empty()) {
        return {"torch", Severity::ok, torch};
    }
    return {"torch", Severity::note, "not found; most py tasks need it",
            "put a python3 that has PyTorch first on PATH"};
}

}  // namespace

CheckResults check_machine(const std::optional<Gpu>& wanted) {
    try {
        const fs::path runner = find_runner();
        const json::value answer = ask_runner(runner);
        const Fields description(answer, "the runner's description");
        const Fields system = description.object("system");
        const Runtime present = find_enum<Runtime>(system.text("runtime")).value_or(Runtime::cpu);

        CheckResults results{check_version(runner, description), check_sandbox(description),
                             check_device(description, present, wanted)};
        for (const Fields& check : description.objects("checks")) {
            results.push_back({check.text("check"), parse_enum<Severity>(check.text("severity")), check.text("detail"),
                               check.text("cure")});
        }
        for (const ToolNeed& need : k_tool_needs) {
            results.push_back(check_tool(need, description.object("toolchains"), wanted ? wanted->runtime : present));
        }
        results.push_back(check_torch(system));
        return results;
    } catch (const Error& error) {
        return {check_result_from("runner", Severity::problem, error)};
    }
}

}  // namespace kernelpad
