#include "runner/eval/prepare.hpp"

#include <csignal>
#include <thread>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/base/process.hpp"
#include "runner/system/cancellation.hpp"
#include "runner/system/progress.hpp"
#include "runner/toolchain/torch_headers.hpp"

namespace kernelpad {
namespace {

constexpr std::chrono::milliseconds k_idle_poll{20};
constexpr int k_lowest_priority = 19;

// Returns a closed descriptor if the cache cannot be written, in which case nothing is prepared either.
Descriptor open_lock(const char* name) {
    std::error_code unwritable;
    fs::create_directories(cache_folder(), unwritable);
    return Descriptor(open((cache_folder() / name).c_str(), O_RDONLY | O_CREAT | O_CLOEXEC, 0644));
}

// Runs the pre-compile step, which notes the flags that it was given.
void learn_typical_flags(const RunnerSettings& settings, const Gpus& gpus, const Toolchain& toolchain) {
    for (const char* flags : {"", "-O3"}) {
        const Config config{.mode = Mode::compile,
                            .sources = {{"submission.py", std::string(python_script("typical_extension.py"))}},
                            .main = "submission.py",
                            .defines = {{"FLAGS", flags}}};
        const JobFolder folder;
        const Sandbox sandbox(settings, folder.path());
        if (const Build build = build_job({config, settings, gpus, sandbox}, toolchain);
            build.verdict != Verdict::passed) {
            throw failure("PyTorch cannot start to build an extension here: " + build.reason);
        }
    }
}

void prepare(const fs::path& scratch, bool may_guess) {
    const RunnerSettings settings = read_runner_settings(current_environment());
    const Toolchain toolchain = find_toolchain(Lang::py);
    const auto* python = std::get_if<PythonInstall>(&toolchain);
    const JobFolder folder(scratch);
    const Sandbox sandbox(settings, folder.path());
    const Config no_job;
    const Gpus gpus = may_guess ? find_gpus(settings.device) : Gpus();
    const BuildContext context{no_job, settings, gpus, sandbox};
    std::optional<TorchHeaders> headers =
        python != nullptr ? TorchHeaders::for_machine(context, *python) : std::nullopt;
    if (!headers || (!headers->has_flag_sets() && python->torch_version.empty())) {
        log_progress("nothing to prepare: that takes PyTorch, GCC and a build cache");
        return;
    }
    if (may_guess && !headers->has_flag_sets()) {
        learn_typical_flags(settings, gpus, toolchain);
    }
    headers->make_missing();
}

}  // namespace

Descriptor hold_off_preparation() {
    Descriptor lock = open_lock("jobs.lock");
    TEMP_FAILURE_RETRY(flock(lock.get(), LOCK_SH));
    return lock;
}

void prepare_machine() {
    const Descriptor lock = hold_off_preparation();
    prepare(fs::temp_directory_path(), true);
}

void start_preparing_when_idle() {
    const Descriptor only_one = open_lock("preparing.lock");
    if (flock(only_one.get(), LOCK_EX | LOCK_NB) != 0) {
        return;
    }
    Environment environment = current_environment();
    // GitHub's runner ends every process that has RUNNER_TRACKING_ID when the job is over.
    for (const char* name : {"RUNNER_TRACKING_ID", "GITHUB_TOKEN", "KERNELPAD_KEY"}) {
        environment.erase(name);
    }
    Child({.argv = {"/bin/sh", "-c", R"("$0" "$1" &)", own_executable(), std::string(k_prepare_when_idle_argument)},
           .environment = environment,
           .folder = cache_folder(),
           .descriptors = {{k_result_descriptor, only_one.get()}}})
        .wait();
}

void prepare_when_idle() {
    setsid();
    setpriority(PRIO_PROCESS, 0, k_lowest_priority);
    const std::jthread watch([](const std::stop_token& is_done) {
        const Descriptor jobs = open_lock("jobs.lock");
        for (; !is_done.stop_requested(); std::this_thread::sleep_for(k_idle_poll)) {
            if (flock(jobs.get(), LOCK_EX | LOCK_NB) != 0 || flock(jobs.get(), LOCK_UN) != 0) {
                raise(SIGTERM);
                return;
            }
        }
    });
    // The job's temporary folder may be removed when the job ends, so this works in the cache's folder.
    prepare(cache_folder(), false);
}

}  // namespace kernelpad
