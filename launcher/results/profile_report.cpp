#include <fmt/format.h>

#include "common/base/encoding.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "launcher/results/stage_report.hpp"

namespace kernelpad {

void add_profile_run(Document& document, const EvalResult& run, const StageSummary& summary) {
    const std::vector<CaseResult> cases = run.cases();
    const CaseResult benchmark = cases.empty() ? CaseResult() : cases.front();
    const std::string spec = printable_line(benchmark.spec, k_name_width);
    document.heading(
        fmt::format("{}{}: {}", summary.title, spec.empty() ? "" : " (" + spec + ")", name_of(run.verdict)),
        tone_of(run.verdict));
    document.excerpt(benchmark.message);
    // This line holds the runner's tables, and then whatever else the harness reported.
    document.excerpt(base64_decode(run.run->result.find("benchmark.0.report").value_or("")).value_or(""));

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
