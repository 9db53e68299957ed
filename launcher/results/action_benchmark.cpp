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

    return json_array(timed_cases(stage), [&](const CaseResult& one) {
        json::object entry{
            {"name", printable_line(trim(fmt::format("{} ({})", prefix, one.spec)))},
            {"unit", "us"},
            {"value", *one.mean / 1e3},
        };
        if (one.std_error) {
            entry["range"] = fmt::format("± {:.3g}", *one.std_error / 1e3);
        }
        set_if_known(entry, "extra", printable_line(hardware));
        return entry;
    });
}

}  // namespace kernelpad
