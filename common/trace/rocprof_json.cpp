#include "common/trace/rocprof_json.hpp"

#include "common/text/text.hpp"

namespace kernelpad::tracing {
namespace {

// Each number is in quotes.
std::optional<std::int64_t> nanoseconds_arg(std::span<const JsonMember> args, std::string_view key) {
    const auto arg = std::ranges::find(args, key, &JsonMember::key);
    if (arg == args.end()) {
        return std::nullopt;
    }
    const std::string_view text = arg->value;
    const auto time = parse_number<std::int64_t>(text.starts_with('"') ? text.substr(1, text.size() - 2) : text);
    return time >= 0 ? time : std::nullopt;
}

std::string_view rocprof_category(std::string_view process, std::span<const JsonMember> args) {
    if (process.starts_with("GPU Barriers")) {
        return "gpu_operation";
    }
    if (process.starts_with("GPU") || std::ranges::count(args, "KernelName", &JsonMember::key) > 0) {
        return "kernel";
    }
    // Kineto's category for HIP too.
    return process == "COPY" ? "gpu_memcpy" : process.starts_with("CPU") ? "cuda_runtime" : "user_annotation";
}

}  // namespace

bool complete_rocprof_event(Event& event, std::string_view process, std::span<const JsonMember> args) {
    const std::optional<std::int64_t> begin = nanoseconds_arg(args, "BeginNs");
    const std::optional<std::int64_t> end = nanoseconds_arg(args, "EndNs");
    if (!begin || !end) {
        return false;
    }
    event.category = rocprof_category(process, args);
    event.start_ns = *begin;
    event.duration_ns = std::max<std::int64_t>(*end - *begin, 0);
    return true;
}

}  // namespace kernelpad::tracing
