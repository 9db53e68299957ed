#include "runner/toolchain/without_device.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "common/text/text.hpp"

namespace kernelpad {
namespace {

constexpr const char* k_note_of_question = "kernelpad-asked-for-gpu";

}  // namespace

bool machine_has_gpu(const BuildContext& context) {
    return !context.gpus.devices.empty() || !gpu_device_nodes().empty();
}

bool can_build_without_gpu(const BuildContext& context) {
    // Without a GPU, nvcc only warns of -arch=native and builds for an old one. ninja would see no reason to build
    // again.
    const auto in_source = [](const SourceFile& file) { return may_build_for_native_gpu(file.text); };
    const auto in_variable = [](const auto& variable) { return may_build_for_native_gpu("=" + variable.second); };
    const auto in_define = [](const Define& define) {
        return may_build_for_native_gpu("=" + define.value.value_or(""));
    };
    return context.sandbox.isolation() != Isolation::none && std::ranges::none_of(context.config.sources, in_source) &&
           std::ranges::none_of(context.config.defines, in_define) &&
           std::ranges::none_of(context.sandbox.environment(), in_variable);
}

void withhold_gpu(ConfinedCommand& command, const BuildContext& context, const Box& box) {
    command.uses_gpus = false;
    // start/python/kernelpad_no_device.py reads this.
    command.environment["KERNELPAD_ABSENT_DEVICE"] =
        fmt::format("{}\n{}\n{}", context.gpus.devices.size(), context.gpus.arch(),
                    context.sandbox.short_name(box.home() / k_note_of_question).native());
}

bool has_asked_for_gpu(const Box& box) {
    return is_plain_file(box.home() / k_note_of_question);
}

bool has_gpu_file(const std::set<std::string>& lookups) {
    return std::ranges::any_of(lookups, [](const std::string& path) {
        return std::ranges::any_of(std::array{"/dev/nvidia", "/dev/kfd", "/dev/dri/", "/dev/dxg"},
                                   [&](const char* prefix) { return path.starts_with(prefix); });
    });
}

bool may_build_for_native_gpu(std::string_view text) {
    constexpr std::string_view word = "native";
    for (std::size_t at = text.find(word); at != std::string_view::npos; at = text.find(word, at + 1)) {
        const auto follows = [before = text.substr(0, at)](const char* words) { return before.ends_with(words); };
        if (std::ranges::any_of(std::array{"=", "\"", "'", "arch ", "architecture "}, follows) &&
            std::ranges::none_of(std::array{"-march=", "-mtune=", "-mcpu="}, follows)) {
            return true;
        }
    }
    return false;
}

}  // namespace kernelpad
