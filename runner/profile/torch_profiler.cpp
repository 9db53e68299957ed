#include "common/text/text.hpp"
#include "runner/profile/profilers.hpp"

namespace kernelpad {
namespace {

void instrument_for_torch(const ProfilePass& pass, Instrumentation& instrumentation) {
    if (row_of(pass.config.lang).is_compiled) {
        throw failure("torch.profiler serves only Python tasks", "leave out --profiler");
    }
    constexpr std::pair<MetadataGroup, std::string_view> options[] = {{MetadataGroup::shapes, "record_shapes "},
                                                                      {MetadataGroup::stacks, "with_stack "},
                                                                      {MetadataGroup::memory, "profile_memory "}};
    Environment& environment = instrumentation.environment;
    for (const auto& [group, option] : options) {
        environment["KERNELPAD_TORCH_OPTIONS"] += pass.config.profile.metadata.contains(group) ? option : "";
    }
    mark_submission_calls(pass, instrumentation);
    // Some harnesses take any other value, and none at all, as a sign that ncu is watching.
    environment["POPCORN_NCU"] = "";
}

void collect_from_torch(const ProfilePass& pass, const StageOutcome& /*outcome*/, Capture& capture) {
    const std::vector<std::string> names = capture.names("torch-", ".json");
    if (names.empty()) {
        const std::string log = capture.head("torch.log");
        throw log.empty() ? failure("the harness took no PyTorch profile",
                                    "in profile mode it must call the kernel inside torch.profiler.profile()")
                          : failure("torch.profiler: " + std::string(first_line(log)), "use PyTorch 2 or later");
    }
    for (const std::string& name : names) {
        capture.read(name, {.label = names.size() > 1 ? fs::path(name).stem().string() : ""});
        capture.keep(name, "{");
    }
    if (pass.runtime != Runtime::cpu && capture.output().trace.kernel_count == 0) {
        capture.output().warn("torch.profiler recorded no GPU kernel",
                              "the harness must ask it for ProfilerActivity.CUDA; its stderr tells if that failed");
    }
}

}  // namespace

const ProfilerDriver k_torch_driver{"torch.profiler", instrument_for_torch, collect_from_torch};

}  // namespace kernelpad
