#include <fmt/format.h>

#include "common/base/process.hpp"
#include "common/text/text.hpp"
#include "runner/profile/profilers.hpp"

namespace kernelpad {
namespace {

using namespace std::string_view_literals;

// ncu replays each launch dozens of times.
constexpr auto k_max_ncu_launches = "10";

// Returns these folders in each place where a CUDA Toolkit may be, with the likeliest first.
std::vector<fs::path> folders_in_toolkits(std::initializer_list<std::string_view> folders) {
    std::vector<fs::path> toolkits;
    for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
        if (const std::optional<std::string> toolkit = get_env(variable)) {
            toolkits.push_back(fs::absolute(*toolkit));
        }
    }
    if (const std::optional<fs::path> nvcc = find_program("nvcc")) {
        toolkits.push_back(fs::canonical(*nvcc).parent_path().parent_path());
    }
    toolkits.insert(toolkits.end(), {"/usr/local/cuda", "/usr"});

    std::vector<fs::path> paths;
    for (const fs::path& toolkit : toolkits) {
        for (const std::string_view folder : folders) {
            paths.push_back(toolkit / folder);
        }
    }
    return paths;
}

void instrument_for_ncu(const ProfilePass& pass, Instrumentation& instrumentation) {
    if (pass.config.multi_gpu) {
        throw failure("Nsight Compute cannot replay kernels that wait for other GPUs",
                      "leave out --profiler to get a timeline");
    }
    const std::optional<fs::path> ncu = find_profiler("ncu", folders_in_toolkits({"bin"}), instrumentation);
    if (!ncu) {
        throw failure("ncu was not found, so there are no hardware counters",
                      "install Nsight Compute on the runner and put ncu on its PATH");
    }
    // Locked clocks would change the card for everyone who shares it.
    std::vector<std::string>& argv = instrumentation.wrapper;
    argv = {"/bin/sh",
            write_hook(pass, "ncu.sh"),
            *ncu,
            "--set",
            "full",
            "--clock-control",
            "none",
            "--target-processes",
            "all",
            "--import-source",
            pass.config.profile.includes_source ? "yes" : "no",
            "--launch-count",
            k_max_ncu_launches};
    if (opens_nvtx_range(pass.config)) {
        argv.insert(argv.end(), {"--nvtx", "--nvtx-include", "custom_kernel/"});
    }
    argv.emplace_back("--");
    instrumentation.environment["POPCORN_NCU"] = "1";
}

Error ncu_trouble(const std::string& output) {
    if (contains(output, "ERR_NVGPUCTRPERM")) {
        return failure("Nsight Compute may not read the GPU's counters (ERR_NVGPUCTRPERM)",
                       "load the host's nvidia module with NVreg_RestrictProfilingToAdminUsers=0");
    }
    if (contains(output, "driver resource was unavailable")) {
        return failure("another program holds the GPU's counters",
                       "stop the other profiler, or pause DCGM with `dcgmi profile --pause`");
    }
    if (contains(output, "failed to connect to the CUDA driver")) {
        return failure("Nsight Compute found no CUDA driver", "profile on a machine with an NVIDIA GPU");
    }
    for (const std::string_view line : split_lines(output)) {
        if (line.starts_with("==ERROR== ")) {
            return failure(fmt::format("Nsight Compute failed: {}", line.substr(10)),
                           "--profiler cupti gives a timeline without it");
        }
    }
    return failure("Nsight Compute captured no kernel",
                   "in profile mode the harness must launch one inside an NVTX range named custom_kernel");
}

void collect_from_ncu(const ProfilePass& pass, const StageOutcome& outcome, Capture& capture) {
    capture.keep("profile.ncu-rep", "NVR\0"sv);
    if (!contains(capture.head("ncu.csv"), "Kernel Name")) {
        const RunResult run = outcome.result.run.value_or(RunResult{});
        throw ncu_trouble(fmt::format("{}\n{}\n{}", capture.head("ncu.log"), run.err, run.out));
    }
    if (capture.read("ncu.csv", {.replay_start_ns = unix_nanoseconds(outcome.harness_start)})) {
        capture.keep("ncu.csv", "\"ID\"");
    }
    if (!opens_nvtx_range(pass.config)) {
        capture.output().warn(
            fmt::format("Nsight Compute took the first {} launches, whatever they were", k_max_ncu_launches),
            "open an NVTX range named custom_kernel around the call to profile");
    }
}

fs::path find_cupti(const std::string& library) {
    std::vector<fs::path> folders;
    const std::string search_path = get_env("LD_LIBRARY_PATH").value_or("");
    for (const std::string_view folder : split(search_path, ':')) {
        folders.emplace_back(folder);
    }
    const std::vector<fs::path> usual =
        folders_in_toolkits({"lib64", "lib", "extras/CUPTI/lib64", "lib/x86_64-linux-gnu", "lib/aarch64-linux-gnu"});
    folders.insert(folders.end(), usual.begin(), usual.end());
    for (const fs::path& folder : folders) {
        if (std::error_code unreadable; folder.is_absolute() && fs::is_regular_file(folder / library, unreadable)) {
            return fs::canonical(folder / library);
        }
    }
    throw failure(library + " was not found, so there is no GPU timeline",
                  "set CUDA_HOME on the runner, or build kernelpad-runner against the toolkit that it has");
}

void instrument_for_cupti(const ProfilePass& pass, Instrumentation& instrumentation) {
    if (cupti_tracer_files().empty()) {
        throw failure("this kernelpad-runner was built without CUPTI, so there is no GPU timeline",
                      "build it on a machine with the CUDA Toolkit, version 12 or later");
    }
    const EmbeddedFile& tracer = cupti_tracer_files().front();
    const std::string library(tracer.name.substr(tracer.name.find("libcupti")));
    const fs::path cupti = find_cupti(library);
    write_file(pass.hook_folder / tracer.name, tracer.bytes);
    fs::create_symlink(cupti, pass.hook_folder / library);

    mark_submission_calls(pass, instrumentation);
    instrumentation.read_only.push_back(cupti);
    instrumentation.environment["CUDA_INJECTION64_PATH"] = pass.hook_folder / tracer.name;
    instrumentation.environment["NVTX_INJECTION64_PATH"] = pass.hook_folder / library;
    if (!row_of(pass.config.lang).is_compiled) {
        // PyTorch loads a CUPTI of its own, and the tracer then binds to that copy. Given a bare name, NVTX finds the
        // copy that is loaded already, where a path would load a second one that records nothing.
        instrumentation.environment["NVTX_INJECTION64_PATH"] = library;
        // This asks the harness for its NVTX range in place of torch.profiler, which cannot share CUPTI.
        instrumentation.environment["POPCORN_NCU"] = "1";
    }
}

void collect_from_cupti(const ProfilePass& /*pass*/, const StageOutcome& /*outcome*/, Capture& capture) {
    const std::uint64_t events_before = capture.output().trace.event_count;
    for (const std::string& name : capture.names("cupti-", ".csv")) {
        capture.read(name);
        capture.keep(name, "Cupti_Kind,");
    }
    const std::string log = capture.head("cupti.log");
    const std::string problem(first_line(log));
    if (capture.output().trace.event_count > events_before) {
        if (!problem.empty()) {
            capture.output().warn("CUPTI: " + problem);
        }
        return;
    }
    if (contains(problem, "MULTIPLE_SUBSCRIBERS")) {
        throw failure("another profiler in the harness holds CUPTI", "for torch.profiler, use --profiler torch");
    }
    if (!problem.empty()) {
        throw failure("CUPTI recorded nothing: " + problem, "check that the driver is as new as the toolkit");
    }
    throw failure("CUPTI recorded nothing",
                  "the harness must use CUDA in profile mode, on a machine with an NVIDIA GPU");
}

}  // namespace

const ProfilerDriver k_ncu_driver{"Nsight-Compute", instrument_for_ncu, collect_from_ncu};
const ProfilerDriver k_cupti_driver{"CUPTI", instrument_for_cupti, collect_from_cupti};

}  // namespace kernelpad
