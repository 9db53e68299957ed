#include "runner/eval/gpu_access.hpp"

#include <atomic>
#include <span>

#include <fmt/format.h>

#include "common/base/embedded.hpp"
#include "runner/sandbox/resident_sandbox.hpp"
#include "runner/system/cancellation.hpp"
#include "runner/system/gpu_library.hpp"
#include "runner/system/kernel_files.hpp"

namespace kernelpad {

std::span<const EmbeddedFile> gpu_probe_files();

namespace {

// The variants of a sweep are evaluated in one process, and one check serves them all.
std::atomic<bool> g_gpus_were_reached = false;

// Returns why the vendor's library does not list the devices in the sandbox, or an empty string.
std::string try_gpu_library(const Sandbox& sandbox, const Box& box, ConfinedCommand command, const Gpus& gpus) {
    const EmbeddedFile& probe = gpu_probe_files().front();
    write_file(box.work() / probe.name, probe.bytes);
    fs::permissions(box.work() / probe.name, fs::perms::owner_exec, fs::perm_options::add);
    command.argv = {fmt::format("./{}", probe.name), std::string(name_of(gpus.runtime))};
    std::ranges::copy(gpu_library_names(gpus.runtime), std::back_inserter(command.argv));
    std::string answer;
    command.read_result = [&answer](std::string_view bytes) {
        answer += bytes;
        return true;
    };
    const ConfinedOutcome outcome = sandbox.run(box, command);

    if (!exited_cleanly(outcome.ending)) {
        return "a trial of the driver " + describe_ending(outcome.ending);
    }
    if (kernel_number(answer, "missing")) {
        // With neither the library nor the kernel's module, there is no driver to try.
        const bool has_driver = gpus.are_listed_by_library || fs::exists("/proc/driver/nvidia");
        return has_driver ? gpu_library_names(gpus.runtime).front() + " cannot be loaded" : "";
    }
    if (kernel_number(answer, "status") != 0U) {
        return fmt::format("the driver fails to start, with error {}", kernel_field(answer, "status").value_or(""));
    }
    // The vendors' tools may list devices that were never meant for this job.
    const std::size_t expected = gpus.are_listed_by_library ? gpus.devices.size() : 1;
    const std::uint64_t found = kernel_number(answer, "devices").value_or(0);
    return found >= expected ? "" : fmt::format("the driver lists {} of {} devices", found, gpus.devices.size());
}

// PyTorch for ROCm brings its own HIP library, so a machine may have none that works. All of them need this device
// file.
std::string try_amd_device_file(const Sandbox& sandbox, const Box& box, ConfinedCommand command) {
    command.argv = {"/bin/sh", "-c", "test -c /dev/kfd && : <>/dev/kfd"};
    const bool fails = fs::exists("/sys/class/kfd") && !exited_cleanly(sandbox.run(box, command).ending);
    return fails ? "/dev/kfd cannot be opened" : "";
}

std::string try_gpus(const Sandbox& sandbox, const ConfinedCommand& command, const Gpus& gpus) {
    const Box box(sandbox.job_folder() / "gpu-access");
    return gpus.runtime == Runtime::rocm && !gpus.are_listed_by_library ? try_amd_device_file(sandbox, box, command)
                                                                        : try_gpu_library(sandbox, box, command, gpus);
}

bool works_through_gate(const Sandbox& sandbox, ConfinedCommand command, const Gpus& gpus) try {
    const DeviceGate gate;
    gate.set_open(true);
    command.gate = &gate;
    return try_gpus(sandbox, command, gpus).empty();
} catch (const Error&) {
    return false;
}

std::string_view cure_for_gpus(const Gpus& gpus) {
    if (gpus.are_listed_by_library) {
        return "the driver works outside the sandbox, so name the files or variables that it needs in "
               "KERNELPAD_SANDBOX_PATHS or KERNELPAD_SANDBOX_ENV, or start the runner as an ordinary user who may open "
               "the GPU's device files";
    }
    return gpus.runtime == Runtime::cuda
               ? "the driver fails outside the sandbox too, so repair it; a container needs "
                 "NVIDIA_DRIVER_CAPABILITIES=compute,utility. A job that needs no GPU can say --gpu CPU"
               : "add the runner's user to the group that owns /dev/kfd; a container needs /dev/kfd and /dev/dri";
}

bool may_use_gpus(const BuildContext& context) {
    const Config& config = context.config;
    const Gpus& gpus = context.gpus;
    if (gpus.devices.empty() || config.mode == Mode::compile) {
        return false;
    }
    if (config.runtime || row_of(config.lang).runtime) {
        return required_runtime(config) == gpus.runtime;
    }
    // A Python job that names no GPU uses whichever it finds. The kernel also lists the graphics in AMD's CPUs, which
    // such a job is not expected to use unless HIP does.
    return gpus.runtime == Runtime::cuda || gpus.are_listed_by_library || context.settings.device == gpus.runtime;
}

}  // namespace

void require_gpu_access(const Sandbox& sandbox, const Gpus& gpus, const PythonInstall* python) {
    ConfinedCommand command{.uses_gpus = true, .timeout = k_gpu_library_timeout};
    if (python != nullptr) {
        command.read_only = python->module_path;
        command.prefixes = python->prefixes;
    }
    const DeviceLease lease(sandbox.device(), DeviceUse::untimed);
    // A fork server has the device files behind a gate. A driver that works there also works without one.
    if (python != nullptr && sandbox.isolation() == Isolation::bubblewrap && !gpu_device_nodes().empty()) {
        if (works_through_gate(sandbox, command, gpus)) {
            return;
        }
        DeviceGate::note_failure();
    }
    const std::string problem = try_gpus(sandbox, command, gpus);
    if (!problem.empty() && !cancellation_requested()) {
        throw failure(fmt::format("this machine has a {} device, but a job cannot use it in the sandbox ({}): {}",
                                  name_of(gpus.runtime), name_of(sandbox.isolation()), problem),
                      std::string(cure_for_gpus(gpus)));
    }
}

std::future<void> start_gpu_access_check(const BuildContext& context, const Toolchain& toolchain) {
    // The check holds the lease, and a build beside it would count as the holder's.
    return std::async(std::launch::deferred, [&context, &toolchain] {
        if (may_use_gpus(context) && !g_gpus_were_reached) {
            require_gpu_access(context.sandbox, context.gpus, std::get_if<PythonInstall>(&toolchain));
            g_gpus_were_reached = true;
        }
    });
}

}  // namespace kernelpad
