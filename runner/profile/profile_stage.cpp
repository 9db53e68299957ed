#include "runner/profile/profile_stage.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "common/base/encoding.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "common/trace/trace_id.hpp"
#include "common/trace/writer.hpp"
#include "common/zip/writer.hpp"
#include "runner/profile/profile_passes.hpp"

namespace kernelpad {
namespace {

constexpr std::size_t k_max_result_kernels = 50;
constexpr std::size_t k_max_result_name_length = 8192;
constexpr std::size_t k_max_harness_report_bytes = 64 * k_kib;
constexpr std::uint64_t k_max_inline_zip_bytes = k_mib;
// Files this large are not worth zipping only to find that they exceed the above.
constexpr std::uint64_t k_max_inline_file_bytes = 32 * k_mib;

// Returns a zip of the folder in Base64. If that is too large, the zip holds only a note that says where the files are,
// since kernelbot attaches whatever it gets.
std::string inline_zip(const fs::path& folder, const fs::path& scratch_folder) {
    const std::vector<ZipMember> members = members_under(folder);
    std::uint64_t bytes = 0;
    std::string note = fmt::format(
        "This profile is too large to attach. Follow the report's download link, or take the folder {} from the\n"
        "workflow run's artifact profile-data. It holds:\n\n",
        folder.filename().native());
    for (const ZipMember& member : members) {
        bytes += fs::file_size(member.source);
        note += fmt::format("    {} ({})\n", member.name, format_bytes(fs::file_size(member.source)));
    }
    const TempDir scratch(scratch_folder);
    fs::path zip = scratch.path() / "profile.zip";
    if (bytes <= k_max_inline_file_bytes) {
        write_zip(zip, members);
    }
    if (bytes > k_max_inline_file_bytes || fs::file_size(zip) > k_max_inline_zip_bytes) {
        write_file(scratch.path() / "note", note);
        write_zip(zip.replace_filename("note.zip"), {{"README.txt", scratch.path() / "note"}});
    }
    return base64_encode(read_file(zip, k_max_inline_zip_bytes));
}

// PyTorch's table runs from a rule of dashes to its totals.
std::string without_torch_table(std::string text) {
    const std::size_t header = text.find("Self CPU %");
    const std::size_t totals = text.rfind(" time total: ");
    if (header == std::string::npos || totals == std::string::npos || totals < header) {
        return text;
    }
    const std::size_t rule = text.rfind("\n---", header);
    const std::size_t start = rule == std::string::npos ? 0 : rule + 1;
    return text.erase(start, std::min(text.find('\n', totals), text.size()) - start);
}

// kernelbot's report raises unless it finds a spec, and a report in base64 for each benchmark that is counted.
void fill_report_lines(ResultLines& lines, const Stage& stage, std::string report, bool has_calls) {
    const std::string_view own = lines.find("benchmark.0.report").value_or("");
    std::string own_text = base64_decode(own).value_or(std::string(own));
    // It would repeat our tables, with the harness's work mixed in.
    own_text = has_calls ? without_torch_table(std::move(own_text)) : own_text;
    if (!trim(own_text).empty()) {
        report.append(report.empty() ? "" : "\n").append(own_text, 0, k_max_harness_report_bytes);
    }
    lines.set("benchmark-count", "1");
    if (!lines.find("benchmark.0.spec")) {
        lines.set("benchmark.0.spec", stage.cases.empty() ? "" : case_line(stage.cases.front()));
    }
    lines.set("benchmark.0.report",
              base64_encode(report.empty() ? "The trace holds the job's timeline.\n" : clean_utf8(report)));
}

std::vector<KernelSummary> top_kernels(const tracing::Summary& summary) {
    std::vector<KernelSummary> kernels = summary.kernels();
    kernels.resize(std::min(kernels.size(), k_max_result_kernels));
    for (KernelSummary& kernel : kernels) {
        kernel.name = printable_line(kernel.name, k_max_result_name_length);
    }
    return kernels;
}

void write_profile(const ProfileContext& context, ProfileOutput& output, EvalResult& result, std::string& tables) {
    const tracing::WriteOptions options{.trace_id = *result.trace_id, .metadata = context.config.profile.metadata};
    tracing::WriteReport report = write_trace(output.trace, output.folder / "trace.json.gz", options);
    result.kernels = top_kernels(report.summary);
    tables = to_text(report.summary);
    // Nsight Compute gives a warning of its own if it could not pick the submission's launches.
    const auto is_replayed = [](const KernelSummary& kernel) { return kernel.details.contains("replay_ns"); };
    if (!report.summary.has_marked_calls() && !std::ranges::all_of(result.kernels, is_replayed)) {
        tables += "\nNo range named custom_kernel was recorded, so these tables may have the harness's work too.\n";
    }
    result.dropped_metadata = std::move(report.dropped_metadata);
    for (const std::string& warning : report.warnings) {
        output.warn(warning);
    }
    result.profile->trace = inline_zip(output.folder, context.scratch_folder);
}

}  // namespace

EvalResult run_profile_stage(const ProfileContext& context, const Stage& stage, StageRunner& runner) {
    const WallTime start = std::chrono::system_clock::now();
    create_folders(context.scratch_folder);
    tracing::Trace trace(context.scratch_folder);
    ProfileOutput output{.trace = trace, .folder = context.output_folder / stage.key};
    JobTimeline timeline(trace);
    for (const FinishedStep& phase : context.earlier_steps) {
        timeline.add_phase(phase.name, phase.start, phase.end);
    }

    PassResults passes = run_profile_passes(context, stage, runner, timeline, output);
    const std::vector<std::string>& profilers = passes.profilers;
    EvalResult result = std::move(passes.result);
    result.start = start;
    result.end = std::chrono::system_clock::now();
    timeline.add_phase(stage.key, result.start, result.end);

    result.profile = {.profiler = profilers.empty() ? "timeline" : fmt::format("{}", fmt::join(profilers, " + "))};
    result.trace_id = tracing::trace_id_for(context.config.profile, context.ordinal, stage.benchmark_index);
    std::string tables;
    try {
        write_profile(context, output, result, tables);
    } catch (const std::exception& error) {
        output.warn(fmt::format("the trace could not be written: {}", error.what()));
    }
    if (result.run) {
        const bool has_calls = contains(tables, "Host call") || !result.kernels.empty();
        fill_report_lines(result.run->result, stage, std::move(tables), has_calls);
    }
    result.warnings.insert(result.warnings.end(), output.warnings.begin(), output.warnings.end());
    return result;
}

}  // namespace kernelpad
