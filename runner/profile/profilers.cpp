#include "runner/profile/profilers.hpp"

#include <algorithm>

#include "common/base/process.hpp"
#include "common/text/text.hpp"
#include "runner/start/starter.hpp"

namespace kernelpad {
namespace {

bool task_mentions(const Config& config, std::initializer_list<std::string_view> words) {
    const auto mentions = [&](const SourceFile& file) {
        return std::ranges::any_of(words, [&](std::string_view word) { return contains(file.text, word); });
    };
    return std::ranges::any_of(config.sources, mentions) || std::ranges::any_of(config.headers, mentions);
}

}  // namespace

const ProfilerDriver k_timeline_driver{"timeline", [](const ProfilePass&, Instrumentation&) {},
                                       [](const ProfilePass&, const StageOutcome&, Capture&) {}};

const ProfilerDriver& driver_for(Profiler profiler) {
    switch (profiler) {
    case Profiler::ncu:
        return k_ncu_driver;
    case Profiler::cupti:
        return k_cupti_driver;
    case Profiler::rocprofv3:
        return k_rocprof_driver;
    case Profiler::torch:
        return k_torch_driver;
    case Profiler::automatic:
    case Profiler::timeline:
        break;
    }
    return k_timeline_driver;
}

bool uses_torch_profiler(const Config& config) {
    // The built-in harness mentions the profiler for every task, and imports PyTorch for none.
    return !row_of(config.lang).is_compiled && seems_to_import(config, "torch") &&
           task_mentions(config, {"torch.profiler", "autograd.profiler", "from torch import profiler"});
}

bool opens_nvtx_range(const Config& config) {
    return task_mentions(config, {"nvtx", "kernelpad/harness.hpp"});
}

std::optional<fs::path> find_profiler(std::string_view name, std::span<const fs::path> folders,
                                      Instrumentation& instrumentation) {
    std::optional<fs::path> program = find_program(name);
    for (const fs::path& folder : folders) {
        program = program ? program : find_program((folder / name).native());
    }
    if (!program) {
        return std::nullopt;
    }
    // These programs are scripts that start others from around them. ~/.local has private files beside its bin.
    fs::path real = fs::canonical(*program);
    const fs::path folder = real.parent_path();
    const bool has_own_prefix = folder.filename() == "bin" && folder.parent_path().filename() != ".local";
    instrumentation.read_only.insert(instrumentation.read_only.end(), {real, folder});
    if (has_own_prefix) {
        instrumentation.read_only.push_back(folder.parent_path());
    }
    return real;
}

fs::path write_hook(const ProfilePass& pass, std::string_view name) {
    const std::span<const EmbeddedFile> hooks = profiler_hook_files();
    write_file(pass.hook_folder / name, std::ranges::find(hooks, name, &EmbeddedFile::name)->bytes);
    return pass.hook_folder / name;
}

void mark_submission_calls(const ProfilePass& pass, Instrumentation& instrumentation) {
    if (!row_of(pass.config.lang).is_compiled) {
        const std::string& kernel = pass.config.audit.kernel;
        instrumentation.environment["PYTHONPATH"] = write_hook(pass, "sitecustomize.py").parent_path();
        instrumentation.environment["KERNELPAD_MARKED_KERNEL"] = (contains(kernel, ".") ? "" : "submission.") + kernel;
    }
}

std::int64_t unix_nanoseconds(WallTime time) {
    return std::chrono::nanoseconds(time.time_since_epoch()).count();
}

}  // namespace kernelpad
