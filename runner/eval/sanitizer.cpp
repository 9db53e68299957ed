#include "runner/eval/sanitizer.hpp"

#include <fmt/format.h>

#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "runner/toolchain/job_files.hpp"
#include "runner/toolchain/tools.hpp"

namespace kernelpad {
namespace {

constexpr const char* k_compute_sanitizer = "compute-sanitizer";

// The harness protocol gives it no other meaning.
constexpr int k_exit_sanitizer_finding = 99;

EvalResult run_with_asan(const Stage& stage, StageRunner& runner) {
    // The search for leaks needs ptrace, and a sandbox may preload a library of its own.
    const Instrumentation options{.environment = {{"ASAN_OPTIONS", "detect_leaks=0:verify_asan_link_order=0"},
                                                  {"UBSAN_OPTIONS", "print_stacktrace=1"}}};
    return runner.run(stage, options).result;
}

EvalResult run_under_compute_sanitizer(const Config& config, const Stage& stage, StageRunner& runner) {
    const std::optional<fs::path> found = locate_tool(k_compute_sanitizer);
    if (!found) {
        throw failure("compute-sanitizer is not installed on this machine", "it comes with the CUDA Toolkit");
    }
    const fs::path tool = fs::canonical(*found);
    const fs::path prefix = tool.parent_path().parent_path();
    const Instrumentation wrapped{
        .wrapper = {tool, "--tool=memcheck", "--report-api-errors=no", "--target-processes=all", "--print-limit=20",
                    fmt::format("--error-exitcode={}", k_exit_sanitizer_finding)},
        // PyTorch's pool would hide the end of each tensor.
        .environment = {{"PYTORCH_NO_CUDA_MEMORY_CACHING", "1"}},
        .read_only = {tool.parent_path(), prefix / k_compute_sanitizer}};
    EvalResult run = runner.run(stage, wrapped).result;
    if (run.verdict == Verdict::passed || run.verdict == Verdict::cancelled) {
        return run;
    }
    // It has the same exit code for a device that it does not support.
    if (const std::size_t start = run.run->out.find("========= Invalid "); start != std::string::npos) {
        const std::string_view report = std::string_view(run.run->out).substr(start);
        run.verdict = Verdict::crashed;
        run.reason = fmt::format("compute-sanitizer found an invalid memory access: {}{}",
                                 printable_line(first_line(report.substr(report.find(' ') + 1)), k_quote_width),
                                 at_place(JobFiles(config).find_place(report)));
        return run;
    }
    EvalResult plain = runner.run(stage, {}).result;
    if (plain.verdict != Verdict::passed) {
        return plain;
    }
    run.verdict = Verdict::error;
    run.reason = "could not tell: the tests pass alone and fail under compute-sanitizer, which names no invalid access";
    return run;
}

}  // namespace

std::string sanitizer_name(const Config& config) {
    return !config.sanitize ? "" : config.lang == Lang::cpp ? "ASan and UBSan" : k_compute_sanitizer;
}

EvalResult run_sanitized(const Config& config, const Stage& stage, StageRunner& runner) {
    return config.lang == Lang::cpp ? run_with_asan(stage, runner) : run_under_compute_sanitizer(config, stage, runner);
}

}  // namespace kernelpad
