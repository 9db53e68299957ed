#include "common/trace/trace.hpp"

#include "common/base/error.hpp"

namespace kernelpad::tracing {

void Trace::add(const Event& event) {
    if (event.start_ns < k_earliest_ns || event.start_ns > k_latest_ns || event.duration_ns < 0 ||
        event.duration_ns > k_longest_ns) {
        throw bad_input("an event's time is out of range");
    }
    Source& source = tracks.source(tracks.source_of(event.track));
    source.first_event_ns = std::min(source.first_event_ns.value_or(event.start_ns), event.start_ns);
    if (event.category == "cpu_op" || (event.is_gpu_work() && event.category != k_replay_category)) {
        widen(source.work, {event.start_ns, event.end_ns()});
    } else if (event.name == "custom_kernel" && event.category != k_replay_category) {
        widen(source.marked, {event.start_ns, event.end_ns()});
    }

    if (event.link != 0 && event.is_flow()) {
        recorded_flows.add(event.phase == 's' ? FlowIndex::End::from : FlowIndex::End::to, event.link);
    } else if (event.link != 0) {
        launches.add(event.is_gpu_work() ? FlowIndex::End::to : FlowIndex::End::from, event.link);
    }
    summary.add(event);
    events.add(event);
    event_count += 1;
}

}  // namespace kernelpad::tracing
