#include <ctime>

#include "common/base/process.hpp"
#include "common/text/text.hpp"
#include "runner/profile/profilers.hpp"

namespace kernelpad {
namespace {

constexpr auto k_code_object_prefix = "_code_object";

// Returns the Unix time at which CLOCK_BOOTTIME, rocprofv3's clock, was zero.
std::int64_t boot_time_ns() {
    timespec since_boot{};
    clock_gettime(CLOCK_BOOTTIME, &since_boot);
    return unix_nanoseconds(std::chrono::system_clock::now()) - since_boot.tv_sec * 1'000'000'000 - since_boot.tv_nsec;
}

void instrument_for_rocprof(const ProfilePass& pass, Instrumentation& instrumentation) {
    const fs::path usual[] = {fs::path(get_env("ROCM_PATH").value_or("/opt/rocm")) / "bin"};
    const std::optional<fs::path> rocprof = find_profiler("rocprofv3", usual, instrumentation);
    if (!rocprof) {
        throw failure("rocprofv3 was not found, so there is no GPU timeline",
                      "install rocprofiler-sdk (ROCm 6.2 or later) on the runner");
    }
    // rocprofv3's options differ between releases, and it refuses one that it does not know.
    const ToolOutput help = run_tool({.argv = {*rocprof, "--help"}}, std::chrono::seconds(60)).value_or(ToolOutput{});
    const auto knows = [text = help.out + help.err](std::string_view word) { return contains(text, word); };
    std::vector<std::string>& argv = instrumentation.wrapper;
    argv = {*rocprof, "--kernel-trace"};
    if (knows("--log-level")) {
        argv.insert(argv.end(), {"--log-level", "fatal"});
    }
    for (const char* option :
         {"--hip-trace", "--memory-copy-trace", "--marker-trace", "--rccl-trace", "--scratch-memory-trace"}) {
        if (knows(option)) {
            argv.emplace_back(option);
        }
    }
    // ROCm 7 would write only a database. "...]" is how the usage shows an option that takes several values.
    if (knows("--output-format")) {
        argv.insert(argv.end(), {"--output-format", "csv"});
        if (knows("pftrace") && knows("...]")) {
            argv.emplace_back("pftrace");
        }
    }
    argv.insert(argv.end(), {"-d", pass.capture_folder, "-o", "%pid%", "--"});
    mark_submission_calls(pass, instrumentation);
    instrumentation.environment["GPU_DUMP_CODE_OBJECT"] = "1";
    instrumentation.keep_prefixes.emplace_back(k_code_object_prefix);
}

void collect_from_rocprof(const ProfilePass& /*pass*/, const StageOutcome& /*outcome*/, Capture& capture) {
    const std::uint64_t events_before = capture.output().trace.event_count;
    tracing::ReadOptions options{.boot_time_ns = boot_time_ns()};
    if (capture.names("", "_kernel_trace.csv").size() > 1) {
        options.label = "process";
    }
    for (const std::string& name : capture.names("", "_trace.csv")) {
        capture.read(name, options);
        capture.keep(name, "\"");
    }
    for (const std::string& name : capture.names("", "_agent_info.csv")) {
        capture.keep(name, "\"");
    }
    for (const std::string& name : capture.names(k_code_object_prefix, ".o")) {
        capture.keep(name, "\177ELF");
    }
    // A Perfetto trace is a series of packets, each led by this tag, so traces join end to end.
    capture.keep(capture.names("", ".pftrace"), "\x0A", "combined.pftrace");

    if (capture.output().trace.event_count == events_before) {
        throw failure("rocprofv3 recorded nothing",
                      "the harness must use HIP in profile mode, in a process that ends without being killed");
    }
}

}  // namespace

const ProfilerDriver k_rocprof_driver{"rocPROF", instrument_for_rocprof, collect_from_rocprof};

}  // namespace kernelpad
