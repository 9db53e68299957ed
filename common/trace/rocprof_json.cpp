#include "common/trace/rocprof_json.hpp"

#include "common/text/text.hpp"

namespace kernelpad::tracing {
namespace {

// rocprof puts each number in quotes.
std::optional<std::int64_t> whole_number_arg(std::span<const JsonMember> args, std::string_view key) {
    const auto arg = std::ranges::find(args, key, &JsonMember::key);
    if (arg == args.end()) {
        return std::nullopt;
    }
    const std::string_view text = arg->value;
    const auto number = parse_number<std::int64_t>(text.starts_with('"') ? text.substr(1, text.size() - 2) : text);
    return number >= 0 ? number : std::nullopt;
}

std::string_view rocprof_category(std::string_view process, std::span<const JsonMember> args) {
    if (process.starts_with("GPU Barriers")) {
        return "gpu_operation";
    }
    if (process.starts_with("GPU") || std::ranges::count(args, "KernelName", &JsonMember::key) > 0) {
        return "kernel";
    }
    // Kineto uses the category cuda_runtime for HIP too.
    return process == "COPY" ? "gpu_memcpy" : process.starts_with("CPU") ? "cuda_runtime" : "user_annotation";
}

Kernel rocprof_figures(std::span<const JsonMember> args, ArgTexts& texts) {
    const auto arg = [args](std::string_view key) { return whole_number_arg(args, key); };
    return {.grid = {texts.triple(blocks_in_grid(arg("grd"), arg("wgr")), 1, 1)},
            .block = {texts.triple(arg("wgr"), 1, 1)},
            .registers = {texts.integer(arg("arch_vgpr") ? arg("arch_vgpr") : arg("vgpr"))},
            .scalar_registers = {texts.integer(arg("sgpr"))},
            .shared_bytes = {texts.integer(arg("lds"))},
            .scratch_bytes = {texts.integer(arg("scr"))}};
}

}  // namespace

bool translate_rocprof_event(Event& event, std::string_view process, std::span<const JsonMember> args,
                             ArgTexts& texts) {
    const std::optional<std::int64_t> begin = whole_number_arg(args, "BeginNs");
    const std::optional<std::int64_t> end = whole_number_arg(args, "EndNs");
    if (!begin || !end) {
        return false;
    }
    event.category = rocprof_category(process, args);
    event.start_ns = *begin;
    event.duration_ns = std::max<std::int64_t>(*end - *begin, 0);
    if (event.category == "kernel") {
        event.detail = rocprof_figures(args, texts);
    }
    return true;
}

bool translate_rocprofv2_event(Event& event, SourceId source, std::span<const JsonMember> args) {
    constexpr std::pair<std::string_view, std::string_view> categories[] = {
        {"GPU", "kernel"}, {"gpu", "kernel"}, {"CPU", "cuda_runtime"}, {"COPY", "gpu_memcpy"}};
    if (args.size() != 1 || args[0].key != "cid") {
        return false;
    }
    for (const auto& [theirs, ours] : categories) {
        if (event.category == theirs) {
            event.category = ours;
            event.link = launch_link(source, args[0].value);
            return true;
        }
    }
    return false;
}

}  // namespace kernelpad::tracing
