#include "runner/eval/describe.hpp"

#include "common/base/version.hpp"
#include "runner/sandbox/job_folder.hpp"
#include "runner/sandbox/sandbox.hpp"
#include "runner/system/host.hpp"
#include "runner/toolchain/python_install.hpp"
#include "runner/toolchain/tools.hpp"

namespace kernelpad {
namespace {

// The level and the note on it. A runner that would refuse every job has no level.
std::pair<json::value, std::string> try_isolation(const RunnerSettings& settings) {
    try {
        const JobFolder folder;
        const Sandbox sandbox(settings, folder.path());
        return {json::string(name_of(sandbox.isolation())), sandbox.isolation_note()};
    } catch (const Error& error) {
        return {nullptr, error.what()};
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
    const auto [isolation, note] = try_isolation(read_runner_settings(current_environment()));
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

    return {{"version", version()},   {"system", to_json(system)}, {"machine", to_json(describe_machine(gpus))},
            {"isolation", isolation}, {"isolation_note", note},    {"toolchains", toolchains}};
}

}  // namespace kernelpad
