#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <tuple>
#include <variant>

namespace kernelpad::tracing {

// The text is valid JSON, or empty for a value that is absent. Values pass through as text, so none is rounded.
using JsonText = std::string_view;

template <std::size_t Size>
struct ArgKey {
    constexpr ArgKey(const char (&text)[Size]) { std::copy_n(text, Size, characters.begin()); }
    std::array<char, Size> characters{};
};

// One member of an event's `args`. Keys are Kineto's where it has one, so tools made for its traces read ours.
template <ArgKey Key>
struct Arg {
    static constexpr std::string_view key{Key.characters.data(), Key.characters.size() - 1};
    JsonText text;
};

// A step of the job or of its harness.
struct RunnerPhase {
    static auto args(auto& /*self*/) { return std::tie(); }
};

// An operator or an annotated range.
struct HostOp {
    Arg<"External id"> external_id;
    Arg<"Input Dims"> input_dims;
    Arg<"Input Strides"> input_strides;
    Arg<"Input type"> input_types;
    Arg<"Concrete Inputs"> concrete_inputs;
    Arg<"Call stack"> call_stack;
    Arg<"Module Hierarchy"> module_hierarchy;
    Arg<"Python parent id"> python_parent_id;

    static auto args(auto& self) {
        return std::tie(self.external_id, self.input_dims, self.input_strides, self.input_types, self.concrete_inputs,
                        self.call_stack, self.module_hierarchy, self.python_parent_id);
    }
};

struct PythonCall {
    Arg<"Python id"> id;
    Arg<"Python parent id"> parent_id;
    Arg<"Python module id"> module_id;

    static auto args(auto& self) { return std::tie(self.id, self.parent_id, self.module_id); }
};

// A call into CUDA or HIP, which may start work on the GPU.
struct Launch {
    Arg<"External id"> external_id;
    Arg<"correlation"> correlation;
    Arg<"Call stack"> call_stack;
    Arg<"Module Hierarchy"> module_hierarchy;
    Arg<"Python parent id"> python_parent_id;

    static auto args(auto& self) {
        return std::tie(self.external_id, self.correlation, self.call_stack, self.module_hierarchy,
                        self.python_parent_id);
    }
};

struct Kernel {
    Arg<"External id"> external_id;
    Arg<"correlation"> correlation;
    Arg<"device"> device;
    Arg<"stream"> stream;
    // The grid counts blocks, on AMD too.
    Arg<"grid"> grid;
    Arg<"block"> block;
    Arg<"registers per thread"> registers;
    Arg<"scalar registers"> scalar_registers;
    Arg<"shared memory"> shared_bytes;
    Arg<"scratch memory"> scratch_bytes;
    Arg<"blocks per SM"> blocks_per_sm;
    Arg<"warps per SM"> warps_per_sm;
    Arg<"est. achieved occupancy %"> estimated_occupancy;
    // The remaining figures come from Nsight Compute's counters.
    Arg<"achieved occupancy %"> occupancy;
    Arg<"theoretical occupancy %"> theoretical_occupancy;
    Arg<"compute throughput %"> compute_throughput;
    Arg<"memory throughput %"> memory_throughput;
    Arg<"advice"> advice;

    static auto args(auto& self) {
        return std::tie(self.external_id, self.correlation, self.device, self.stream, self.grid, self.block,
                        self.registers, self.scalar_registers, self.shared_bytes, self.scratch_bytes,
                        self.blocks_per_sm, self.warps_per_sm, self.estimated_occupancy, self.occupancy,
                        self.theoretical_occupancy, self.compute_throughput, self.memory_throughput, self.advice);
    }
};

// A copy or a fill on the GPU.
struct Copy {
    Arg<"External id"> external_id;
    Arg<"correlation"> correlation;
    Arg<"device"> device;
    Arg<"stream"> stream;
    Arg<"bytes"> bytes;
    Arg<"memory bandwidth (GB/s)"> bandwidth;

    static auto args(auto& self) {
        return std::tie(self.external_id, self.correlation, self.device, self.stream, self.bytes, self.bandwidth);
    }
};

struct Allocation {
    Arg<"Device Type"> device_type;
    Arg<"Device Id"> device;
    Arg<"Addr"> address;
    Arg<"Bytes"> bytes;
    Arg<"Total Allocated"> total_allocated;
    Arg<"Total Reserved"> total_reserved;

    static auto args(auto& self) {
        return std::tie(self.device_type, self.device, self.address, self.bytes, self.total_allocated,
                        self.total_reserved);
    }
};

// Anything else that a Chrome trace may hold: counters, flows, async spans.
struct OtherEvent {
    static auto args(auto& /*self*/) { return std::tie(); }
};

using EventDetail = std::variant<OtherEvent, RunnerPhase, HostOp, PythonCall, Launch, Kernel, Copy, Allocation>;

// Calls `visit` with each Arg of a detail, const or not.
void for_each_arg(auto& detail, auto&& visit) {
    std::visit([&](auto& typed) { std::apply([&](auto&... arg) { (visit(arg), ...); }, typed.args(typed)); }, detail);
}

using TrackId = std::uint32_t;

// A kernel that Nsight Compute replayed: it has a duration, but no place in time.
inline constexpr std::string_view k_replay_category = "kernel_replay";

// The RunnerPhase events that a harness reported itself.
inline constexpr std::string_view k_harness_category = "harness";

// Within these limits, no sum of a start, a duration and a clock's offset overflows.
inline constexpr std::int64_t k_earliest_ns = -100'000'000'000'000'000;
inline constexpr std::int64_t k_latest_ns = 4'000'000'000'000'000'000;
inline constexpr std::int64_t k_longest_ns = 1'000'000'000'000'000'000;

// An event borrows all of its text.
struct Event {
    // This is Chrome's `ph`, such as X for a slice, i for an instant, and s and f for the ends of an arrow.
    char phase = 'X';
    std::string_view name;
    std::string_view category;
    TrackId track = 0;
    // Times are on the clock of the track's source.
    std::int64_t start_ns = 0;
    std::int64_t duration_ns = 0;
    // A launch has the same link as the GPU work that it started, and so have the events of a flow. 0 means no link.
    std::uint64_t link = 0;
    EventDetail detail;
    // These keep the JSON members that have no field above, of `args` and of the event itself. A comma leads each
    // member.
    std::string_view other_args;
    std::string_view other_members;

    [[nodiscard]] std::int64_t end_ns() const { return start_ns + duration_ns; }
    [[nodiscard]] bool is_slice() const { return phase == 'X'; }
    [[nodiscard]] bool is_flow() const { return phase == 's' || phase == 't' || phase == 'f'; }
    [[nodiscard]] bool is_gpu_work() const {
        return std::holds_alternative<Kernel>(detail) || std::holds_alternative<Copy>(detail);
    }
};

}  // namespace kernelpad::tracing
