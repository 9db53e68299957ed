#include "runner/eval/describe.hpp"

#include "common/base/version.hpp"
#include "runner/eval/gpu_access.hpp"
#include "runner/sandbox/diagnosis.hpp"
#include "runner/sandbox/job_folder.hpp"
#include "runner/sandbox/sandbox.hpp"
#include "runner/system/host.hpp"
#include "runner/toolchain/python_install.hpp"
#include "runner/toolchain/tools.hpp"

namespace kernelpad {
namespace {

Diagnosis diagnose_gpu_access(const Sandbox& sandbox, const Gpus& gpus, const std::optional<PythonInstall>& python) {
    try {
        require_gpu_access(sandbox, gpus, python ? &*python : nullptr);
        return {"GPU in the sandbox", "ok", "a job can use it"};
    } catch (const Error& error) {
        // AMD's integrated graphics are listed too, on machines that are meant for CPU jobs.
        const bool may_be_unwanted = gpus.runtime == Runtime::rocm && !gpus.are_listed_by_library;
        return {"GPU in the sandbox", may_be_unwanted ? "warning" : "problem", error.what(), error.hint()};
    }
}

// A runner that would refuse every job has no isolation level.
json::object describe_sandbox(const RunnerSettings& settings, const Gpus& gpus,
                              const std::optional<PythonInstall>& python) {
    try {
        const JobFolder folder;
        const Sandbox sandbox(settings, folder.path());
        sandbox.device().do_without_lease();
        std::vector<Diagnosis> diagnoses = diagnose_sandbox(sandbox, settings);
        if (!gpus.devices.empty()) {
            diagnoses.push_back(diagnose_gpu_access(sandbox, gpus, python));
        }
        json::array checks;
        for (const auto& [check, severity, detail, cure] : diagnoses) {
            checks.push_back(
                json::object{{"check", check}, {"severity", severity}, {"detail", detail}, {"cure", cure}});
        }
        return {{"isolation", name_of(sandbox.isolation())},
                {"isolation_note", sandbox.isolation_note()},
                {"isolation_cure", sandbox.isolation() == Isolation::bubblewrap ? "" : sandbox.isolation_cure()},
                {"checks", checks}};
    } catch (const Error& error) {
        return {{"isolation", nullptr},
                {"isolation_note", error.what()},
                {"isolation_cure", error.hint()},
                {"checks", json::array()}};
    }
}

std::optional<PythonInstall> find_working_python() {
    try {
        return find_python();
    } catch (const Error&) {
        return std::nullopt;
    }
}

}  // namespace

json::object describe_runner() {
    const RunnerSettings settings = read_runner_settings(current_environment());
    const Gpus gpus = find_gpus(Runtime::cpu);
    const std::optional<PythonInstall> python = find_working_python();
    SystemInfo system = describe_system(gpus);
    system.torch = python ? python->torch_version : "";

    json::object toolchains;
    for (const char* name : {"nvcc", "hipcc", "g++", "ncu", "rocprofv3"}) {
        const std::optional<Tool> tool = find_tool(name);
        toolchains[name] = tool ? json::value(tool->version()) : json::value();
    }
    toolchains["python3"] = python ? json::value(python->version) : json::value();

    json::object description{{"version", version()},
                             {"system", to_json(system)},
                             {"machine", to_json(describe_machine(gpus))},
                             {"toolchains", toolchains}};
    const json::object sandbox = describe_sandbox(settings, gpus, python);
    description.insert(sandbox.begin(), sandbox.end());
    return description;
}

}  // namespace kernelpad
