#include <array>
#include <csignal>
#include <fstream>
#include <iostream>

#include <sys/stat.h>

#include "common/base/version.hpp"
#include "common/text/spelling.hpp"
#include "runner/eval/describe.hpp"
#include "runner/eval/evaluate.hpp"
#include "runner/eval/evaluation.hpp"
#include "runner/eval/prepare.hpp"
#include "runner/input/job_input.hpp"
#include "runner/sandbox/spec.hpp"
#include "runner/sandbox/supervisor.hpp"
#include "runner/system/cancellation.hpp"
#include "runner/system/gpu_library.hpp"
#include "runner/system/progress.hpp"

namespace kernelpad {
namespace {

constexpr std::string_view k_usage = R"(Evaluates one job in the working folder.

Usage: kernelpad-runner [--describe | --prepare | --version | --help]

The job comes from payload.json, which is deleted, or else from the event file at GITHUB_EVENT_PATH.
The answer is result.json, with profiles under profile_data/ and compiler output under build_output/.

Options:
  --describe   Print this machine's GPUs, isolation level and toolchains as JSON
  --prepare    Precompile PyTorch's headers, so that jobs which build an extension are faster
  --version    Print the version
  --help       Print this text

Environment:
  KERNELPAD_KEY               Opens a sealed payload: the launcher's 64 hex digits
  KERNELPAD_DEVICE            CUDA or ROCm: refuse jobs while this machine lacks such a GPU
  KERNELPAD_BUSY_TIMEOUT      With it, seconds that a ranked stage waits for a busy GPU. Default: 60
  KERNELPAD_LEASE_FOLDER      Holds the device lease's locks. Runners that share a GPU must share it
  KERNELPAD_LEASE_CORES       auto, or the holder's cores: half, or all, which pauses other jobs' builds
  KERNELPAD_ISOLATION         auto, or the level to demand: bubblewrap, landlock or none
  KERNELPAD_SANDBOX_ENV       More variables for the sandbox, such as MY_FLAG,TRITON_*
  KERNELPAD_SANDBOX_PATHS     More read-only paths for the sandbox, such as /opt/cutlass:/data
  KERNELPAD_SANDBOX_WRITABLE  Folders of which the sandbox gets a private, writable copy
  KERNELPAD_SANDBOX_NETWORK   machine: without bubblewrap, give multi-GPU jobs this machine's network
  KERNELPAD_CGROUP            A delegated cgroup v2 folder, through which the kernel enforces the limits
  KERNELPAD_MEMORY_LIMIT      Default: four fifths of the machine's or container's memory
  KERNELPAD_DISK_LIMIT        Default: 16G
  KERNELPAD_PROCESS_LIMIT     Processes and threads. Default: 64 for each CPU, and at least 4096
  KERNELPAD_BUILD_TIMEOUT     Seconds. Default: 120
  KERNELPAD_WARM_START        0 starts every Python process afresh, in place of forking it
  KERNELPAD_CACHE_LIMIT       Size of the build cache; 0 turns it off. Default: 2G
  KERNELPAD_HOME              Holds the build cache. Default: the XDG cache folder

Examples:
  kernelpad-runner --describe
  kernelpad pack examples/softmax-cpp --payload > payload.json && kernelpad-runner

Exit codes: 0 evaluated, whatever the verdict; 2 bad usage or payload; 3 could not evaluate; 130 cancelled.
)";

constexpr std::array<std::string_view, 4> k_options{"--describe", "--prepare", "--version", "--help"};

enum ExitCode { evaluated = 0, unusable_input = 2, not_evaluated = 3, interrupted = 130 };

ExitCode exit_code_for(const std::exception& error) {
    const auto* ours = dynamic_cast<const Error*>(&error);
    return ours != nullptr && ours->kind() == ErrorKind::bad_input ? unusable_input : not_evaluated;
}

// kernelbot's own launcher, whose configs name no runtime, stores any run-result as the submitter's doing. It takes a
// fault for its own only if that artifact is missing.
void name_artifact(const Config& config, Verdict verdict) {
    const std::optional<std::string> outputs = get_env("GITHUB_OUTPUT");
    if (outputs && !config.runtime && (verdict == Verdict::error || verdict == Verdict::no_device)) {
        std::ofstream(*outputs, std::ios::app) << "result-artifact=run-error\n";
    }
}

// A sandbox may run as another user, who must be able to read what the runner writes for it.
void set_file_creation_mask() {
    umask(S_IWGRP | S_IWOTH);
}

void get_ready_for_sandboxes() {
    catch_cancellation();
    // A log that nobody reads any more must not cost the result.
    std::signal(SIGPIPE, SIG_IGN);
    set_file_creation_mask();
}

ExitCode run_job() {
    get_ready_for_sandboxes();
    const fs::path result_file = fs::absolute("result.json");
    remove_tree(result_file);
    remove_tree(fs::absolute(k_profile_folder));
    remove_tree(fs::absolute(k_listings_folder));

    Result result;
    ExitCode code = evaluated;
    try {
        const Config config = read_job_input();
        result = evaluate(config, fs::current_path());
        name_artifact(config, result.verdict);
        code = result.success ? evaluated : not_evaluated;
    } catch (const std::exception& error) {
        result = unreadable_job(error);
        code = exit_code_for(error);
    }
    write_file(result_file, write_json(to_json(result)) + '\n');
    return result.verdict == Verdict::cancelled ? interrupted : code;
}

int run_command_line(const std::vector<std::string_view>& arguments) {
    if (arguments.empty()) {
        return run_job();
    }
    if (arguments.size() == 2 && arguments[0] == k_list_devices_argument) {
        list_devices(parse_enum<Runtime>(arguments[1]));
    }
    const std::string_view option = arguments.size() == 1 ? arguments[0] : "";
    if (option == k_supervise_argument) {
        supervise();
    } else if (option == "--prepare" || option == k_prepare_when_idle_argument) {
        get_ready_for_sandboxes();
        option == "--prepare" ? prepare_machine() : prepare_when_idle();
    } else if (option == "--describe") {
        set_file_creation_mask();
        std::cout << write_json(describe_runner(), JsonStyle::pretty) << '\n';
    } else if (option == "--version") {
        std::cout << "kernelpad-runner " << version() << '\n';
    } else if (option == "--help" || option == "-h") {
        std::cout << k_usage;
    } else {
        const std::string hint = did_you_mean(option, k_options, "see kernelpad-runner --help");
        throw bad_input("unknown argument '" + std::string(arguments.back()) + "'; " + hint);
    }
    return 0;
}

}  // namespace
}  // namespace kernelpad

int main(int argc, char** argv) {
    try {
        return kernelpad::run_command_line({argv + 1, argv + argc});
    } catch (const std::exception& error) {
        kernelpad::log_progress(std::string("error: ") + error.what());
        return kernelpad::exit_code_for(error);
    }
}
