#include "launcher/service/discord/embed.hpp"

#include <cctype>

#include <fmt/format.h>

#include "common/base/encoding.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "launcher/results/stage_report.hpp"
#include "launcher/results/timings.hpp"

namespace kernelpad::service {
namespace {

// Discord does not say how it counts characters, so the limits here are met in bytes. The fields take at most 1,000
// of the 6,000 that a message may have.
constexpr std::size_t k_description_bytes = 4096;
constexpr std::size_t k_label_width = 64;
constexpr std::size_t k_reason_width = 200;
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

std::string headline(const JobRecord& job) {
    if (!job.verdict) {
        return job.state() == JobState::running ? "Running" : "Waiting for a runner";
    }
    std::string words = replace_all(name_of(*job.verdict), "_", " ");
    words.front() = static_cast<char>(std::toupper(words.front()));
    return words;
}

int colour_of(const JobRecord& job) {
    constexpr int grey = 0x8b949e;
    constexpr int blue = 0x388bfd;
    constexpr int green = 0x2ea043;
    constexpr int red = 0xda3633;
    if (!job.verdict || job.verdict == Verdict::cancelled) {
        return job.state() == JobState::running ? blue : grey;
    }
    return job.verdict == Verdict::passed ? green : red;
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

// Each stage may repeat the one before.
Lines warning_lines(const Result& result) {
    Lines lines;
    const auto add = [&](const std::string& warning) {
        std::string line = "⚠️ " + code_span(warning, k_reason_width);
        if (std::ranges::find(lines, line) == lines.end()) {
            lines.push_back(std::move(line));
        }
    };
    std::ranges::for_each(result.warnings, add);
    for (const EvalResult& run : result.runs) {
        std::ranges::for_each(run.warnings, add);
    }
    return lines;
}

Lines result_lines(const Result& result) {
    Lines lines;
    const auto cause = std::ranges::find(result.runs, result.verdict, &EvalResult::verdict);
    const std::string& reason = result.error.empty() && cause != result.runs.end() ? cause->reason : result.error;
    if (!reason.empty()) {
        lines.push_back(code_span(split_lines(reason).front(), k_reason_width));
    }
    if (const EvalResult* tests = result.find_run(StageKind::test); tests != nullptr && tests->run) {
        const std::vector<CaseResult> cases = case_results(tests->run->result, StageKind::test);
        if (!cases.empty()) {
            lines.push_back(fmt::format("Tests: {} of {} passed",
                                        std::ranges::count(cases, "pass", &CaseResult::status), cases.size()));
        }
    }
    append_some(lines, timing_lines(result), k_timings_shown);
    if (result.audit) {
        const bool is_doubtful = result.audit->status == AuditStatus::inconclusive;
        lines.push_back(fmt::format("Audit: {}{}", name_of(result.audit->status),
                                    is_doubtful ? " " + code_span(result.audit->reason, k_reason_width) : ""));
    }
    append_some(lines, profile_links(result), k_profiles_shown);
    append_some(lines, warning_lines(result), k_warnings_shown);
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

}  // namespace

json::object discord_embed(const StoredJob& job, std::string_view public_url) {
    const JobRecord& record = job.record;
    if (record.mode == Mode::private_) {
        return {{"title", "Private job: " + to_lower(headline(record))}, {"color", colour_of(record)}};
    }
    Lines lines{masked_link("Job page", fmt::format("{}/s/{}/", public_url, record.page_token))};
    if (job.result) {
        const std::string what = "the stored result";
        const Lines more = result_lines(result_from_json(parse_json(*job.result, what), what));
        lines.insert(lines.end(), more.begin(), more.end());
    }
    return {{"title", headline(record)},
            {"color", colour_of(record)},
            {"description", description_of(lines)},
            {"fields", label_fields(record)}};
}

}  // namespace kernelpad::service
