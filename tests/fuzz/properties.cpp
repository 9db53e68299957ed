#include "tests/fuzz/properties.hpp"

#include "common/base/encoding.hpp"
#include "common/base/files.hpp"
#include "common/job/judge.hpp"
#include "common/job/payload.hpp"
#include "common/text/utf8.hpp"
#include "runner/eval/redact.hpp"
#include "runner/eval/result_parser.hpp"
#include "runner/eval/stage_verdict.hpp"

namespace kernelpad {
namespace {

ResultLines parse_in_pieces(std::string_view bytes, std::size_t size) {
    ResultParser parser;
    for (std::size_t start = 0; start < bytes.size(); start += size) {
        parser.feed(bytes.substr(start, size));
    }
    return parser.finish();
}

bool is_clean(std::string_view text) {
    return !find_invalid_utf8(text) && text.find('\0') == std::string_view::npos;
}

std::string check_judgement(const ResultLines& lines) {
    const Stage stage{.key = "leaderboard", .kind = StageKind::leaderboard, .cases = {Case{{"n", 1}}}};
    const Verdict verdict = judge_stage(stage, Exited{0}, lines).verdict;
    const bool passed = verdict == Verdict::passed;
    const EvalResult run{
        .key = stage.key, .run = RunResult{.success = passed, .passed = passed, .result = lines}, .verdict = verdict};
    if (passed && !(lines.find("check") == "pass" && score_of({.runs = {run}}, RankingBy::last))) {
        return "a ranked stage passed without a check or a score";
    }
    const EvalResult shown = redacted(run, stage);
    for (const auto& line : shown.run->result.members()) {
        const std::string_view value = line.value().get_string();
        if (value != "pass" && value != "fail" && value != "n: 1" && !shown.run->result.number(line.key())) {
            return "a private run shows text";
        }
    }
    return {};
}

std::string check_one_payload(std::string_view payload) {
    Config config;
    try {
        config = decode_payload(payload);
    } catch (const Error& error) {
        return error.kind() == ErrorKind::bad_input ? "" : "a bad payload is not called bad input";
    }
    for (const auto* files : {&config.sources, &config.headers}) {
        for (const SourceFile& file : *files) {
            const fs::path path = (fs::path("task") / file.name).lexically_normal();
            if (*path.begin() != "task" || file.name.find('\0') != std::string::npos) {
                return "a file's name leaves the task's folder";
            }
        }
    }
    if (plan_stages(config).empty() || longest_job_time(config) > k_max_job_time) {
        return "a job has no stages or no end";
    }
    const std::string again = encode_payload(config);
    return encode_payload(decode_payload(again)) == again ? "" : "a config changes on a round trip";
}

}  // namespace

std::string check_result_lines(std::string_view bytes) {
    const ResultLines lines = parse_in_pieces(bytes, bytes.size());
    for (const std::size_t size : {1, 7}) {
        if (write_json(parse_in_pieces(bytes, size).members()) != write_json(lines.members())) {
            return "the lines depend on how the pipe was read";
        }
    }
    for (const auto& line : lines.members()) {
        if (!is_clean(line.key()) || !is_clean(line.value().get_string())) {
            return "a line holds NUL or invalid UTF-8";
        }
        if (line.key().find_first_of(":\n\r") != std::string_view::npos) {
            return "a key holds a colon or a line break";
        }
    }
    return check_judgement(lines);
}

std::string check_payload(std::string_view bytes) {
    const std::string broken = check_one_payload(bytes);
    return broken.empty() ? check_one_payload(base64_encode(zlib_compress(bytes))) : broken;
}

}  // namespace kernelpad
