#include "launcher/service/discord/embed.hpp"

#include <fmt/format.h>

#include "common/base/encoding.hpp"
#include "common/job/summary.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "launcher/results/stage_report.hpp"

namespace kernelpad::service {
namespace {

// Discord does not say how it counts characters, so the limits here are met in bytes. The fields take at most 1,000
// of the 6,000 that a message may have.
constexpr std::size_t k_description_bytes = 4096;
constexpr std::size_t k_label_width = 64;
constexpr std::size_t k_reason_width = 200;
constexpr std::size_t k_failures_shown = 3;
constexpr std::size_t k_timings_shown = 10;
constexpr std::size_t k_profiles_shown = 5;
constexpr std::size_t k_warnings_shown = 3;

using Lines = std::vector<std::string>;

// Inside a code span Discord shows Markdown, links and mentions as they were typed.
std::string code_span(std::string_view text, std::size_t width = k_label_width) {
    const std::string line = replace_all(printable_line(text, width), "`", "'");
    return fmt::format("`{}`", trim(line).empty() ? "?" : line);
}

std::string masked_link(std::string_view label, std::string_view url) {
    return fmt::format("[{}]({})", label, percent_encode(url, ":/?#@!$&+,;=%"));
}

struct Heading {
    std::string title;
    int colour = 0;
};

Heading heading_of(const JobRecord& job, const Summary& summary) {
    constexpr int grey = 0x8b949e;
    constexpr int blue = 0x388bfd;
    constexpr int green = 0x2ea043;
    constexpr int yellow = 0xd29922;
    constexpr int red = 0xda3633;
    if (!job.verdict) {
        return job.state() == JobState::running ? Heading{"Running", blue} : Heading{"Waiting for a runner", grey};
    }
    switch (summary.outcome) {
    case JobOutcome::passed:
        return {summary.title, green};
    case JobOutcome::partly_passed:
    case JobOutcome::gate_undecided:
        return {summary.title, yellow};
    case JobOutcome::gate_failed:
    case JobOutcome::failed:
    case JobOutcome::not_carried_out:
        return {summary.title, job.verdict == Verdict::cancelled ? grey : red};
    }
    unreachable();
}

json::array label_fields(const JobRecord& job) {
    json::array fields;
    const auto add = [&](std::string_view name, std::string_view text) {
        if (!text.empty()) {
            fields.emplace_back(json::object{{"name", name}, {"value", code_span(text)}, {"inline", true}});
        }
    };
    add("Task", job.task);
    add("User", job.user);
    add("GPU", job.gpu);
    add("Mode", name_of(job.mode));
    add("Score", job.score_seconds ? format_nanoseconds(*job.score_seconds * 1e9) : "");
    return fields;
}

// Keeps the first `most`, and counts the others.
void append_some(Lines& lines, const Lines& more, std::size_t most) {
    lines.insert(lines.end(), more.begin(), more.begin() + static_cast<std::ptrdiff_t>(std::min(most, more.size())));
    if (more.size() > most) {
        lines.push_back(fmt::format("and {} more", more.size() - most));
    }
}

Lines profile_links(const Result& result) {
    Lines lines;
    for (const EvalResult& run : result.runs) {
        if (run.share_url) {
            lines.push_back(fmt::format("{}: {}{}", code_span(run.key), masked_link("profile", *run.share_url),
                                        run.perfetto_url ? " · " + masked_link("Perfetto", *run.perfetto_url) : ""));
        }
    }
    return lines;
}

Lines timing_lines(const Result& result) {
    Lines lines;
    if (const EvalResult* stage = timed_stage(result)) {
        for (const CaseResult& one : timed_cases(*stage)) {
            lines.push_back(
                fmt::format("**{}** {}", format_measurement(*one.mean, one.std_error), code_span(one.spec)));
        }
    }
    return lines;
}

// Several stages may give the same warning, which is shown once. The audit's has its own line.
Lines warning_lines(const Result& result, const Summary& summary) {
    Lines lines;
    const auto add = [&](const std::string& warning) {
        std::string line = "⚠️ " + code_span(warning, k_reason_width);
        if (warning != summary.audit_warning && std::ranges::find(lines, line) == lines.end()) {
            lines.push_back(std::move(line));
        }
    };
    std::ranges::for_each(result.warnings, add);
    for (const EvalResult& run : result.runs) {
        std::ranges::for_each(run.warnings, add);
    }
    return lines;
}

Lines failure_lines(const Summary& summary) {
    Lines lines;
    for (const JobFailure& failure : summary.failures) {
        // An error's further lines quote the run's log.
        const std::string cause = failure.cause.empty() ? "" : code_span(first_line(failure.cause), k_reason_width);
        if (failure.variant) {
            lines.push_back(fmt::format("{}: {}{}{}", code_span(*failure.variant), title_of(failure.verdict),
                                        cause.empty() ? "" : " ", cause));
        } else if (!cause.empty()) {
            lines.push_back(cause);
        }
    }
    return lines;
}

Lines result_lines(const Result& result, const Summary& summary) {
    Lines lines;
    for (const std::string* note : {&summary.caveat, &summary.speedup_note, &summary.batch_note}) {
        if (!note->empty()) {
            lines.push_back(code_span(*note, k_reason_width));
        }
    }
    append_some(lines, failure_lines(summary), k_failures_shown);
    const auto tests = std::ranges::find(summary.stages, name_of(StageKind::test), &StageSummary::key);
    if (tests != summary.stages.end() && tests->total_cases > 0) {
        lines.push_back(fmt::format("Tests: {} of {} passed", tests->passed_cases, tests->total_cases));
    }
    append_some(lines, timing_lines(result), k_timings_shown);
    if (result.audit) {
        lines.push_back(
            fmt::format("Audit: {}{}", name_of(result.audit->status),
                        summary.audit_warning.empty() ? "" : " " + code_span(summary.audit_warning, k_reason_width)));
    }
    append_some(lines, profile_links(result), k_profiles_shown);
    append_some(lines, warning_lines(result, summary), k_warnings_shown);
    return lines;
}

// A line is shown whole or not at all: a cut would open a code span or break a link.
std::string description_of(const Lines& lines) {
    std::string text;
    for (const std::string& line : lines) {
        if (text.size() + line.size() < k_description_bytes) {
            text += (text.empty() ? "" : "\n") + line;
        }
    }
    return text;
}

// It is given nothing else of the result, so it can show nothing else.
json::object private_embed(const JobRecord& job, bool is_score_unverified) {
    const Heading heading = heading_of(job, summarize({.verdict = job.verdict.value_or(Verdict::error)}));
    json::object embed{{"title", "Private job: " + to_lower(heading.title)}, {"color", heading.colour}};
    if (is_score_unverified) {
        embed["description"] = "⚠️ " + audit_warning({});
    }
    return embed;
}

}  // namespace

json::object discord_embed(const StoredJob& job, std::string_view public_url) {
    const JobRecord& record = job.record;
    const std::string what = "the stored result";
    const Result result = job.result ? result_from_json(parse_json(*job.result, what), what)
                                     : Result{.verdict = record.verdict.value_or(Verdict::error)};
    const Summary summary = summarize(result);
    if (record.mode == Mode::private_) {
        return private_embed(record, summary.is_score_unverified);
    }
    const Heading heading = heading_of(record, summary);
    Lines lines = result_lines(result, summary);
    lines.insert(lines.begin(), masked_link("Job page", fmt::format("{}/s/{}/", public_url, record.page_token)));
    return {{"title", heading.title},
            {"color", heading.colour},
            {"description", description_of(lines)},
            {"fields", label_fields(record)}};
}

}  // namespace kernelpad::service
