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
    // Keys that take the place of the job's. `sources` and `headers` go file by file, and null removes one.
    json::object changes;
};

struct Rounds {
    // The fewest whose bounds leave out a wild round on each side.
    std::uint64_t max = 11;
    // No round begins after this.
    std::chrono::seconds time_limit{900};
    // If set, the second variant is compared with the first, and rounds end once no case is in doubt.
    std::optional<double> threshold_percent;
};

inline constexpr std::chrono::seconds k_default_stage_timeout{180};

// A job, as the runner gets it: kernelbot's config JSON with a few more keys. See docs/formats.md.
struct Config {
    Lang lang = Lang::py;
    Mode mode = Mode::test;
    // Python: every file. Otherwise the files to compile, with the rest in `headers`.
    std::vector<SourceFile> sources;
    std::vector<SourceFile> headers;
    std::string main;

    std::optional<std::string> arch;
    // Macros, or for Python, variables.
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
    // Which file is the submission.
    std::string submission;
    // What its author's file is called, if that differs.
    std::string submission_name;
    // The user's own words for the job.
    std::string label;
    std::optional<Commit> commit;
    // Empty, or one for each benchmark.
    std::vector<CaseWork> work;
    // That of the chosen GPU, so that a runner can tell when its device is missing.
    std::optional<Runtime> runtime;
    ProfileOptions profile;
    AuditOptions audit;
    // In base64, the public key to which a private job's result is sealed.
    std::string result_key;
    // What goes into the artifact build-output.
    std::vector<Emit> emit;
    bool sanitize = false;
    std::vector<Variant> variants;
    Rounds rounds;
};

// Checks with validate(). Unknown keys are ignored.
[[nodiscard]] Config config_from_json(const json::value& value, JsonPath* fault = nullptr);
[[nodiscard]] json::object to_json(const Config& config);
[[nodiscard]] json::object to_json(const std::vector<Define>& defines);
[[nodiscard]] std::vector<std::string_view> config_keys();

// Throws bad input unless a runner can act on the config: safe file names, cases for the mode, sane limits.
// If one value is to blame, `fault` then leads to it.
void validate(const Config& config, JsonPath* fault = nullptr);

// Parts of validate(), for a reader that can say where in its file the value stands.
void validate_file_name(std::string_view name);
void validate_case(const Case& parameters, bool multi_gpu);
void validate_work(const CaseWork& work);
void validate_define(const Define& define);
void validate_timeout(std::chrono::seconds timeout, std::string_view key);

// From the language; for Python, from the chosen GPU.
[[nodiscard]] Runtime required_runtime(const Config& config);

}  // namespace kernelpad
