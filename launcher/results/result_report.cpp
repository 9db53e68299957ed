#include <algorithm>

#include <fmt/format.h>

#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "launcher/artifacts/artifact_index.hpp"
#include "launcher/results/reports.hpp"
#include "launcher/results/stage_report.hpp"
#include "launcher/results/timings.hpp"
#include "launcher/results/variant_report.hpp"

namespace kernelpad {
namespace {

void add_machine(Document& document, const Result& result) {
    const SystemInfo& system = result.system;
    std::vector<std::string> facts;
    if (system.gpu.empty()) {
        facts.push_back(system.cpu.empty() ? "no GPU" : system.cpu + ", no GPU");
    } else {
        const std::string count = system.device_count > 1 ? fmt::format("{} × ", system.device_count) : "";
        facts.push_back(fmt::format("{}{} ({})", count, hardware_name(system), system.runtime));
    }
    for (const auto& [label, value] : {std::pair<std::string, std::string>{"driver", result.machine.driver_version},
                                       {result.machine.compiler, result.machine.compiler_version},
                                       {"torch", system.torch},
                                       {"isolation:", result.isolation},
                                       {"machine:", result.machine.name}}) {
        if (!value.empty()) {
            facts.push_back(fmt::format("{} {}", label, value));
        }
    }

    const std::string name = result.task.name.empty() ? "Job" : result.task.name;
    document.heading(result.task.mode.empty() ? name : fmt::format("{}, mode {}", name, result.task.mode));
    document.line(fmt::format("{}", fmt::join(facts, "; ")));
}

void add_what_was_measured(Document& document, const Result& result) {
    constexpr std::size_t digits_shown = 12;
    std::vector<std::string> facts;
    if (result.submission) {
        facts.push_back(
            fmt::format("{} (sha256 {})", result.submission->name, result.submission->sha256.substr(0, digits_shown)));
    }
    std::ranges::move(spelled_defines(result.defines), std::back_inserter(facts));
    if (!result.sanitizer.empty()) {
        facts.push_back("under " + result.sanitizer);
    }
    if (!result.task.sha256.empty()) {
        facts.push_back("task sha256 " + result.task.sha256.substr(0, digits_shown));
    }
    if (result.commit) {
        facts.push_back("commit " + result.commit->sha.substr(0, digits_shown) +
                        (result.commit->is_dirty ? "-dirty" : ""));
    }
    if (!result.label.empty()) {
        facts.push_back("label: " + result.label);
    }
    if (!facts.empty()) {
        document.line(fmt::format("{}", fmt::join(facts, "; ")));
    }
}

void add_kernel_resources(Document& document, const std::vector<KernelResources>& kernels) {
    using enum Table::Align;
    Table table{{{"kernel"}, {"registers", right}, {"shared memory", right}, {"spills", right}, {"stack", right}}};
    for (const KernelResources& kernel : kernels) {
        table.rows.push_back({printable_line(kernel.name, k_name_width), std::to_string(kernel.registers),
                              format_bytes(kernel.shared_bytes), format_bytes(kernel.spills),
                              kernel.stack_bytes ? format_bytes(*kernel.stack_bytes) : "-"});
    }
    document.table(std::move(table));
    for (const KernelResources& kernel : kernels) {
        if (kernel.spills > 0) {
            document.warning(
                fmt::format("{} spills {} a thread from registers to memory; use fewer live values or smaller blocks",
                            printable_line(kernel.name, k_name_width), format_bytes(kernel.spills)));
        }
    }
}

void add_build(Document& document, const EvalResult& stage) {
    const CompileResult& build = *stage.compilation;
    if (!build.success) {
        document.heading("Build: failed", Document::Tone::bad);
        document.excerpt(build.out + build.err);
        return;
    }
    document.heading("Build: compiled and linked", Document::Tone::good);
    document.excerpt(build.err);
    if (!stage.resources.empty()) {
        add_kernel_resources(document, stage.resources);
    }
}

void add_audit(Document& document, const Audit& audit, const Summary& summary) {
    using enum Table::Align;
    const Document::Tone tone = audit.status == AuditStatus::confirmed ? Document::Tone::good
                                : audit.status == AuditStatus::refuted ? Document::Tone::bad
                                                                       : Document::Tone::warning;
    document.heading(fmt::format("Audit: {}", name_of(audit.status)), tone);
    document.lines(summary.audit_note);
    Table table{{{"case"}, {"claimed", right}, {"audited", right}, {"resolution", right}}};
    for (const AuditedCase& one : audit.cases) {
        table.rows.push_back({printable_line(one.spec, k_name_width), format_nanoseconds(one.claimed_ns),
                              format_nanoseconds(one.audited_ns), format_nanoseconds(one.resolution_ns)});
    }
    if (!table.rows.empty()) {
        document.table(std::move(table));
    }
}

// Each failure is told elsewhere with the line that replays it: in the failed test, or in a warning.
void add_exploration(Document& document, const Exploration& exploration) {
    const auto mixed = static_cast<std::size_t>(std::ranges::count(exploration.failures, true, &FailedInput::is_mixed));
    const std::size_t own = exploration.failures.size() - mixed;
    const Document::Tone tone = own > 0                                       ? Document::Tone::bad
                                : mixed > 0 || !exploration.shortfall.empty() ? Document::Tone::warning
                                                                              : Document::Tone::good;
    document.heading(fmt::format("Explored: {} of {} further inputs passed",
                                 exploration.checked - std::min<std::uint64_t>(exploration.checked, own + mixed),
                                 exploration.checked),
                     tone);
    for (const auto& [count, words] :
         {std::pair<std::uint64_t, const char*>{own, "failed on the task's own cases"},
          {mixed, "failed on cases that mix the task's parameters"},
          {exploration.dropped, "more left out, since the task's reference could not pass them"}}) {
        if (count > 0) {
            document.line(fmt::format("{} {}", count, words));
        }
    }
}

void add_timing(Document& document, const Timing& timing) {
    std::vector<std::string> parts;
    for (const TimedPhase& phase : timing.phases) {
        if (phase.seconds >= 0.05) {
            parts.push_back(fmt::format("{} {:.1f} s", phase.name, phase.seconds));
        }
    }
    if (!parts.empty()) {
        const std::string held =
            timing.device_seconds ? fmt::format("; device held for {:.1f} s", *timing.device_seconds) : "";
        document.line(
            fmt::format("{}{}{}", fmt::join(parts, ", "), timing.start == "warm" ? "; warm start" : "", held));
    }
}

void add_stages(Document& document, const Result& result, const Summary& summary) {
    for (const EvalResult& run : result.runs) {
        if (run.key == summary.build_stage) {
            add_build(document, run);
        }
        if (const auto stage = std::ranges::find(summary.stages, run.key, &StageSummary::key);
            stage != summary.stages.end()) {
            add_stage(document, run, *stage);
            // The cause of the verdict comes with the verdict.
            const JobFailure* failure = summary.find_failure(run.key);
            if (failure != nullptr && (result.verdict == Verdict::passed || failure != summary.failures.data())) {
                document.lines(failure->cause, Document::Tone::bad);
            }
            add_harness_output(document, *run.run);
        }
        for (const std::string& warning : run.warnings) {
            document.warning(warning);
        }
    }
}

void add_verdict(Document& document, const Result& result, const Summary& summary) {
    std::string text = fmt::format("Verdict: {}", name_of(result.verdict));
    if (result.score_seconds) {
        text += fmt::format(", score {}", format_nanoseconds(*result.score_seconds * 1e9));
    }
    if (result.speedup) {
        text += ", speed-up " + format_speedup(*result.speedup);
    }
    switch (summary.outcome) {
    case JobOutcome::passed:
        document.heading(text, Document::Tone::good);
        break;
    case JobOutcome::partly_passed:
        document.heading(fmt::format("{}, but {}", text, summary.caveat), Document::Tone::warning);
        break;
    case JobOutcome::gate_undecided:
    case JobOutcome::gate_failed:
        document.heading(fmt::format("{}, but not the gate: {}", text, name_of(*result.gate)), Document::Tone::bad);
        document.line(summary.caveat);
        break;
    case JobOutcome::failed:
    case JobOutcome::not_carried_out:
        document.heading(text, Document::Tone::bad);
        document.lines(summary.failures.front().cause);
        // No stage shows the rest of what the audit found.
        if (result.audit && result.audit->status == AuditStatus::refuted) {
            document.excerpt(summary.failures.front().detail);
        }
        break;
    }
    if (!result.hint.empty()) {
        document.detail("hint", result.hint);
    }
    // The audit's own section tells of an unverified score, but a private job has none.
    for (const std::string& warning : result.audit ? summary.warnings : result.warnings) {
        document.warning(warning);
    }
    if (result.workflow_run) {
        document.detail("run", result.workflow_run->html_url);
    }
    for (const Artifact& artifact : result.artifacts) {
        if (artifact.name == k_result_artifact) {
            document.detail("result", artifact.public_download_url);
        } else if (artifact.name == k_build_artifact) {
            document.detail("build", artifact.public_download_url);
        }
    }
}

}  // namespace

std::vector<std::string> spelled_defines(const json::object& defines) {
    std::vector<std::string> words;
    for (const auto& [name, value] : defines) {
        words.push_back(fmt::format("{}{}", std::string_view(name), value.is_null() ? "" : "=" + python_str(value)));
    }
    return words;
}

Document describe_result(const Result& result) {
    const Summary summary = summarize(result);
    Document document;
    if (!summary.speedup_note.empty()) {
        document.heading("Speed-up: " + summary.speedup_note,
                         result.speedup->low > 1 ? Document::Tone::good : Document::Tone::plain);
    }
    // A job that never reached a machine has only its verdict.
    if (!result.runs.empty() || !hardware_name(result.system).empty() || !result.task.name.empty()) {
        add_machine(document, result);
        add_what_was_measured(document, result);
        add_timing(document, result.timing);
    }
    add_stages(document, result, summary);
    if (result.exploration && result.exploration->checked + result.exploration->dropped > 0) {
        add_exploration(document, *result.exploration);
    }
    if (result.candidates) {
        add_candidates(document, *result.candidates, summary);
    }
    if (!result.variants.empty()) {
        add_variants(document, result.variants, summary);
    }
    if (result.audit) {
        add_audit(document, *result.audit, summary);
    }
    if (!result.private_failure.empty()) {
        document.heading("Why it failed (this may give the seed away)", Document::Tone::bad);
        document.excerpt(result.private_failure);
    }
    add_verdict(document, result, summary);
    return document;
}

}  // namespace kernelpad
