#include <map>

#include <fmt/core.h>

#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "launcher/results/record_formats.hpp"
#include "launcher/results/timings.hpp"

namespace kernelpad {

json::array action_benchmark_entries(const Result& result, const EvalResult& stage) {
    // The action matches entries by name alone. A GPU belongs in it; a CPU does not, as hosted runners vary.
    const std::string hardware = hardware_name(result.system);
    const std::string prefix = result.task.name + (result.system.gpu.empty() ? "" : " on " + hardware);
    const std::string extra = hardware + (result.machine.name.empty() ? "" : ", machine " + result.machine.name) +
                              (recorded_commit(result).is_dirty ? " (with uncommitted changes)" : "");

    std::map<std::string, int> uses;
    return json_array(timed_cases(stage), [&](const CaseResult& one) {
        const std::string name = printable_line(trim(fmt::format("{} ({})", prefix, one.spec)));
        // A task may have a case twice. The first keeps the plain name, and with it its history.
        const int use = ++uses[name];
        json::object entry{
            {"name", use == 1 ? name : fmt::format("{} #{}", name, use)},
            {"unit", "us"},
            {"value", *one.mean / 1e3},
        };
        if (one.std_error) {
            entry["range"] = fmt::format("± {:.3g}", *one.std_error / 1e3);
        }
        const std::string speedup =
            one.speedup ? fmt::format("; speed-up {:.3g}x over {}", one.speedup->value, result.baseline) : "";
        set_if_known(entry, "extra", printable_line(trim(extra + speedup)));
        return entry;
    });
}

}  // namespace kernelpad
