#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/base/enum_names.hpp"
#include "common/job/audit.hpp"
#include "common/job/cases.hpp"
#include "common/job/commit.hpp"
#include "common/job/languages.hpp"
#include "common/job/profile_options.hpp"
#include "common/json/json.hpp"

namespace kernelpad {

enum class Mode { test, benchmark, leaderboard, private_, profile, compile };
enum class RankingBy { last, mean, geom };
enum class Emit { ptx, sass, asm_ };

template <>
struct EnumNames<Mode> {
    static constexpr std::string_view noun = "mode";
    static constexpr std::array names{"test", "benchmark", "leaderboard", "private", "profile", "compile"};
};
template <>
struct EnumNames<RankingBy> {
    static constexpr std::string_view noun = "ranking_by";
    static constexpr std::array names{"last", "mean", "geom"};
};
template <>
struct EnumNames<Emit> {
    static constexpr std::string_view noun = "kind of compiler output";
    static constexpr std::array names{"ptx", "sass", "asm"};
};

struct SourceFile {
    std::string name;
    std::string text;
};

struct Define {
    std::string name;
    std::optional<std::string> value;
};

// See variants.hpp.
struct Variant {
    std::string name;
    // These keys replace the job's. `sources` and `headers` are merged file by file, and null removes a file.
    json::object changes;
};

struct Rounds {
    // With 11 rounds the confidence interval can leave out one outlier on each side.
    std::uint64_t max = 11;
    // No round begins after this much time.
    std::chrono::seconds time_limit{900};
    // If set, the second variant is compared with the first, and rounds end once no case is in doubt.
    std::optional<double> threshold_percent;
};

// What a submission is timed beside. See baseline.hpp.
struct Baseline {
    // This is "reference", or a file's name.
    std::string name;
    // This text takes the submission's place. Without it, the reference function of a Python task does.
    std::optional<std::string> source;
};

// See batch.hpp.
struct BatchCandidate {
    // The index of its task.
    std::uint64_t task = 0;
    // These keys replace the task's, as a variant's do.
    json::object changes;
};

struct Batch {
    // Each task is given by its changes to the config that holds the batch.
    std::vector<json::object> tasks;
    std::vector<BatchCandidate> candidates;
    // No candidate begins after this much time.
    std::chrono::seconds time_limit = std::chrono::hours(3);
};

inline constexpr std::chrono::seconds k_default_stage_timeout{180};

// A job, as the runner gets it: kernelbot's config JSON with a few more keys. See docs/formats.md.
struct Config {
    Lang lang = Lang::py;
    Mode mode = Mode::test;
    // For Python, `sources` has every file. Otherwise it has the files to compile, and `headers` has the rest.
    std::vector<SourceFile> sources;
    std::vector<SourceFile> headers;
    std::string main;

    std::optional<std::string> arch;
    // These are macros, or for Python, environment variables.
    std::vector<Define> defines;
    std::vector<std::string> include_dirs;
    std::vector<std::string> libraries;
    std::vector<std::string> compile_flags;

    std::vector<Case> tests;
    std::vector<Case> benchmarks;
    std::chrono::seconds test_timeout = k_default_stage_timeout;
    std::chrono::seconds benchmark_timeout = k_default_stage_timeout;
    std::chrono::seconds ranked_timeout = k_default_stage_timeout;
    RankingBy ranking_by = RankingBy::last;
    std::optional<std::int64_t> seed;
    bool multi_gpu = false;

    // kernelbot sends none of the rest.
    std::string task_name;
    std::string task_category;
    // This names the file in `sources` or `headers` that holds the submission.
    std::string submission;
    // This is the file's name on its author's machine, if that differs.
    std::string submission_name;
    // The user chooses this text to recognise the job by.
    std::string label;
    std::optional<Commit> commit;
    // This is empty, or has an entry for each benchmark.
    std::vector<CaseWork> work;
    // The runtime of the chosen GPU is sent along, so that a runner can tell when its device is missing.
    std::optional<Runtime> runtime;
    ProfileOptions profile;
    AuditOptions audit;
    // Unless this is empty, the folders that the job names on the runner must really lie in one of these.
    std::vector<std::string> allowed_folders;
    // A private job's result is encrypted to this public key, which is in base64.
    std::string result_key;
    // These kinds of compiler output go into the artifact build-output.
    std::vector<Emit> emit;
    bool sanitize = false;
    // In mode benchmark, the tests run first.
    bool tests_first = false;
    // The submission is also checked on this many further inputs.
    std::uint64_t explore = 0;
    // The task asks for at least this many in a ranked job. See inputs_to_explore().
    std::uint64_t ranked_explore = 0;
    // The submission is known to be right, and the job finds out whether the task and its checker work.
    bool checks_task = false;
    // In mode benchmark only these benchmarks are timed, whatever ranking_by says. Empty means the usual ones.
    std::vector<std::size_t> timed_benchmarks;
    std::vector<Variant> variants;
    std::optional<Baseline> baseline;
    Rounds rounds;
    // The rest of a batch's config is the job of its first candidate.
    std::optional<Batch> batch;
};

// Reads a config and calls validate() on it. Unknown keys are ignored.
[[nodiscard]] Config config_from_json(const json::value& value, JsonPath* fault = nullptr);
[[nodiscard]] json::object to_json(const Config& config);
[[nodiscard]] json::object to_json(const std::vector<Define>& defines);
[[nodiscard]] std::vector<std::string_view> config_keys();

// Throws bad input unless a runner can act on the config: safe file names, cases for the mode, sane limits.
// If one value is to blame, `fault` then leads to it.
void validate(const Config& config, JsonPath* fault = nullptr);

// validate() calls these. A reader calls them too, so that it can add the line of the value to the error.
void validate_file_name(std::string_view name);
void validate_case(const Case& parameters, bool multi_gpu);
void validate_work(const CaseWork& work);
void validate_define(const Define& define);
void validate_timeout(std::chrono::seconds timeout, std::string_view key);

// The language decides the runtime, except for Python, where the chosen GPU does.
[[nodiscard]] Runtime required_runtime(const Config& config);

}  // namespace kernelpad
