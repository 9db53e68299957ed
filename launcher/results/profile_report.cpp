#include <fmt/format.h>

#include "common/base/encoding.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "launcher/results/stage_report.hpp"

namespace kernelpad {

void add_profile_run(Document& document, const EvalResult& run) {
    const ResultLines& lines = run.run->result;
    const std::string_view spec = lines.find("benchmark.0.spec").value_or("");
    document.heading(
        fmt::format("Profile of benchmark {}{}: {}", run.key.substr(run.key.find('.') + 1),
                    spec.empty() ? "" : fmt::format(" ({})", printable_line(spec, k_name_width)), name_of(run.verdict)),
        tone_of(run.verdict));
    document.excerpt(replace_all(lines.find("benchmark.0.error").value_or(""), "\\n", "\n"));
    // The runner's summary, with the top kernels, or the table that the harness printed.
    document.excerpt(base64_decode(lines.find("benchmark.0.report").value_or("")).value_or(""));

    if (!run.dropped_metadata.empty()) {
        document.warning(fmt::format("left out of the trace for its size: {}", fmt::join(run.dropped_metadata, ", ")));
    }
    if (run.profile) {
        document.detail("profiler", run.profile->profiler);
    }
    if (run.trace_id) {
        document.detail("trace id", *run.trace_id);
    }
    if (run.profile && run.profile->download_url) {
        const std::vector<std::string> command{"kernelpad", "view", *run.profile->download_url, "--profile", run.key};
        document.detail("download", *run.profile->download_url);
        document.detail("view", shell_join(command));
    }
    if (run.share_url) {
        document.detail("share", *run.share_url);
    }
    if (run.perfetto_url) {
        document.detail("Perfetto", *run.perfetto_url);
    }
}

}  // namespace kernelpad
