#include "common/trace/nesting.hpp"

#include <span>

#include "common/json/json.hpp"

namespace kernelpad::tracing {
namespace {

constexpr std::size_t k_max_frame_bytes = 256;
constexpr std::string_view k_module_prefix = "nn.Module: ";

}  // namespace

// A record_function range begins inside its own __enter__ and ends inside its __exit__, so it cannot nest with
// either. Those calls step aside, which leaves the range above the operators that it covers.
bool Lanes::is_range_keeping(const Event& slice) {
    if (!std::holds_alternative<PythonCall>(slice.detail)) {
        return false;
    }
    if (slice.name.starts_with("torch/autograd/profiler.py(") &&
        (slice.name.ends_with("__enter__") || slice.name.ends_with("__exit__"))) {
        m_range_keeping_end_ns = std::max(m_range_keeping_end_ns, slice.end_ns());
    }
    return slice.start_ns < m_range_keeping_end_ns;
}

Lanes::Place Lanes::place(const Event& slice) {
    for (std::size_t lane = is_range_keeping(slice) ? 1 : 0;; ++lane) {
        m_lanes.resize(std::max(m_lanes.size(), lane + 1));
        std::vector<Open>& open = m_lanes[lane];
        while (!open.empty() && open.back().end_ns <= slice.start_ns) {
            open.pop_back();
        }
        // Kernels that run at the same time are neighbours, not caller and callee.
        const bool fits =
            open.empty() || (slice.end_ns() <= open.back().end_ns && !(slice.is_gpu_work() && open.back().is_gpu_work));
        if (fits || lane + 1 == k_max_lanes) {
            const std::int64_t end_ns = open.empty() ? slice.end_ns() : std::min(slice.end_ns(), open.back().end_ns);
            if (open.size() < k_max_nesting) {
                open.push_back({end_ns, slice.is_gpu_work()});
            }
            return {lane, end_ns - slice.start_ns};
        }
    }
}

void PythonStack::Frames::advance(std::int64_t time_ns) {
    while (!frames.empty() && frames.back().end_ns <= time_ns) {
        frames.pop_back();
        cached.clear();
    }
}

void PythonStack::Frames::push(std::int64_t end_ns, std::string_view name, JsonText id) {
    if (frames.size() < k_max_nesting) {
        frames.push_back(
            {end_ns, std::string(name.substr(0, k_max_frame_bytes)), std::string(id.size() <= 32 ? id : "")});
        cached.clear();
    }
}

JsonText PythonStack::Frames::joined(char separator) {
    if (cached.empty() && !frames.empty()) {
        std::string text;
        for (const Frame& frame : std::span(frames).last(std::min(frames.size(), k_max_stack_frames))) {
            text += frame.name;
            text += separator;
        }
        text.pop_back();
        append_json_string(cached, text);
    }
    return cached;
}

void PythonStack::advance(std::int64_t time_ns) {
    m_calls.advance(time_ns);
    m_modules.advance(time_ns);
}

void PythonStack::push(const Event& event, const PythonCall& call) {
    m_calls.push(event.end_ns(), event.name, call.id.text);
    if (event.name.starts_with(k_module_prefix)) {
        m_modules.push(event.end_ns(), event.name.substr(k_module_prefix.size()), {});
    }
}

JsonText PythonStack::nearest_id() const {
    return m_calls.frames.empty() ? JsonText() : m_calls.frames.back().id;
}

}  // namespace kernelpad::tracing
