#include <fmt/format.h>

#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "launcher/results/record_formats.hpp"
#include "launcher/results/timings.hpp"

namespace kernelpad {
namespace {

// An apostrophe goes before anything that could start a formula. That includes the text after a semicolon,
// where a spreadsheet in a European locale starts a new cell.
std::string text_cell(std::string_view text) {
    std::vector<std::string> parts;
    const std::string line = printable_line(text);
    for (const std::string_view part : split(line, ';')) {
        const std::size_t start = part.find_first_not_of(" \"");
        const bool looks_like_formula = start != std::string_view::npos && contains("=+-@", part.substr(start, 1));
        parts.push_back((looks_like_formula ? "'" : "") + replace_all(part, "\"", "\"\""));
    }
    return line.empty() ? "" : fmt::format("\"{}\"", fmt::join(parts, ";"));
}

std::string id_cell(std::uint64_t id) {
    return id == 0 ? "" : std::to_string(id);
}

}  // namespace

std::string csv_records(const Result& result, const EvalResult& stage) {
    const WorkflowRun run = result.workflow_run.value_or(WorkflowRun{});
    const Commit commit = recorded_commit(result);
    std::string text = "task,case";
    for (const Metric& metric : k_metrics) {
        text += fmt::format(",{}", metric.name);
    }
    text += ",hardware,time,repo,head_branch,head_sha,workflow_id,run_attempt,job_id,audit,dirty";
    text += fmt::format(",machine,task_sha256,baseline,{}\r\n", k_speedup_metric);

    for (const CaseResult& one : timed_cases(stage)) {
        std::vector<std::string> cells{text_cell(result.task.name), text_cell(one.spec)};
        for (const Metric& metric : k_metrics) {
            const std::optional<double> value = metric.value_for(one);
            cells.push_back(value ? fmt::format("{}", *value) : "");
        }
        cells.insert(cells.end(),
                     {text_cell(hardware_name(result.system)), format_time(stage.end), text_cell(commit.repo),
                      text_cell(commit.branch), text_cell(commit.sha), id_cell(run.id), id_cell(run.attempt),
                      id_cell(run.job_id.value_or(0)), audit_status(result), commit.is_dirty ? "true" : "",
                      text_cell(result.machine.name), text_cell(result.task.sha256), text_cell(result.baseline),
                      one.speedup ? fmt::format("{}", one.speedup->value) : ""});
        text += fmt::format("{}\r\n", fmt::join(cells, ","));
    }
    // Excel reads UTF-8 only after a byte order mark. Many scripts trip over that, so plain ASCII gets none.
    return count_code_points(text) == text.size() ? text : "\xEF\xBB\xBF" + text;
}

}  // namespace kernelpad
