#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/core.h>

#include "common/base/crypto.hpp"
#include "common/base/encoding.hpp"
#include "common/base/files.hpp"
#include "common/job/baseline.hpp"
#include "common/job/batch.hpp"
#include "common/job/config.hpp"
#include "common/job/exploration.hpp"
#include "common/job/result_lines.hpp"
#include "common/job/stages.hpp"
#include "common/job/variants.hpp"
#include "common/text/ascii.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"

namespace kernelpad {
namespace {

constexpr std::size_t k_max_files = 1000;
constexpr std::size_t k_max_label_bytes = 255;

void validate_files(const Config& config) {
    if (config.sources.empty()) {
        throw bad_input("the job has no source files");
    }
    if (config.sources.size() + config.headers.size() > k_max_files) {
        throw bad_input(fmt::format("the job has more than the limit of {} files", k_max_files));
    }
    std::set<std::string, std::less<>> names;
    for (const auto* files : {&config.sources, &config.headers}) {
        for (const SourceFile& file : *files) {
            if (!names.insert(file.name).second) {
                throw bad_input(fmt::format("the file '{}' is given twice", file.name));
            }
        }
    }
    for (const std::string& name : names) {
        if (const auto next = names.lower_bound(name + '/'); next != names.end() && next->starts_with(name + '/')) {
            throw bad_input(fmt::format("'{}' is both a file and the folder of '{}'", name, *next));
        }
    }
    if (!row_of(config.lang).is_compiled && std::ranges::count(config.sources, config.main, &SourceFile::name) == 0) {
        throw bad_input(fmt::format("main is '{}', which is not among the job's files", config.main));
    }
    if (!config.submission.empty() && !names.contains(config.submission)) {
        throw bad_input(fmt::format("submission is '{}', which is not among the job's files", config.submission));
    }
}

void validate_build_options(const Config& config) {
    for (const auto* words : {&config.include_dirs, &config.libraries, &config.compile_flags}) {
        for (const std::string& word : *words) {
            if (word.empty() || printable_line(word) != word) {
                throw bad_input(fmt::format("the compiler argument '{}' is empty or holds a control character", word));
            }
        }
    }
    // AMD targets carry features, as in gfx90a:xnack+.
    if (config.arch && (!is_alphanumeric(*config.arch, "_:+-") || config.arch->starts_with('-'))) {
        throw bad_input(fmt::format("'{}' is no architecture", *config.arch), "write it like 90a or gfx942");
    }
    const Runtime runtime = row_of(config.lang).runtime.value_or(Runtime::cpu);
    if (config.arch && runtime != Runtime::cpu && config.arch->starts_with("gfx") != (runtime == Runtime::rocm)) {
        throw bad_input(fmt::format("a {} task cannot be built for '{}'", name_of(config.lang), *config.arch),
                        "an arch is like 90a for cu, and like gfx942 for hip");
    }
    if (runtime != Runtime::cpu && config.mode != Mode::compile && config.runtime.value_or(runtime) != runtime) {
        throw bad_input(fmt::format("a {} task needs {}, but the chosen GPU's runtime is {}", name_of(config.lang),
                                    name_of(runtime), name_of(*config.runtime)),
                        "choose another GPU");
    }
}

void validate_cases(const Config& config) {
    if (std::max(config.tests.size(), config.benchmarks.size()) > k_max_cases) {
        throw bad_input(fmt::format("the job has more than the limit of {} tests or benchmarks", k_max_cases));
    }
    if (config.tests.empty() && (config.mode == Mode::test || is_ranked(config.mode))) {
        throw bad_input(fmt::format("mode {} needs tests, and the task has none", name_of(config.mode)));
    }
    if (config.tests.empty() && (config.tests_first || config.explore > 0)) {
        throw bad_input("the tests are to run first, and the task has none");
    }
    if (config.benchmarks.empty() && config.mode != Mode::test && config.mode != Mode::compile) {
        throw bad_input(fmt::format("mode {} needs benchmarks, and the task has none", name_of(config.mode)));
    }
    if (!config.timed_benchmarks.empty() && config.mode != Mode::benchmark) {
        throw bad_input("only a job in mode benchmark can time a part of the benchmarks, since a score is for all");
    }
    for (const auto* indices : {&config.timed_benchmarks, &config.profile.benchmarks}) {
        if (!indices->empty() && std::ranges::max(*indices) >= config.benchmarks.size()) {
            throw bad_input(fmt::format("there is no benchmark {}: the task has {}, numbered from 0",
                                        std::ranges::max(*indices), config.benchmarks.size()));
        }
    }
}

std::string cure_for_long_job(const Config& config) {
    if (!config.variants.empty()) {
        return "give fewer variants, or lower the task's time-outs or --time-limit";
    }
    return config.mode == Mode::profile || config.profile.after_benchmarks
               ? "lower the time-outs, or profile fewer benchmarks with --benchmark"
               : "lower the time-outs";
}

void validate_profile_options(const Config& config) {
    const ProfileOptions& options = config.profile;
    if (options.after_benchmarks && config.mode != Mode::benchmark && config.mode != Mode::leaderboard &&
        config.mode != Mode::profile) {
        throw bad_input(fmt::format("a job in mode {} cannot be profiled", name_of(config.mode)),
                        "use mode benchmark, leaderboard or profile");
    }
    const auto is_unfit = [](const std::string& id) { return id.empty() || id.size() > k_max_trace_id_bytes; };
    if (is_unfit(options.trace_id_template) || std::ranges::any_of(options.trace_ids, is_unfit)) {
        throw bad_input(fmt::format("a trace id must have 1 to {} bytes", k_max_trace_id_bytes));
    }
}

void validate_inspection(const Config& config) {
    for (const Emit kind : config.emit) {
        if (!row_of(config.lang).is_compiled || (config.lang == Lang::cu) == (kind == Emit::asm_)) {
            throw bad_input(fmt::format("a {} task cannot emit {}", name_of(config.lang), name_of(kind)),
                            "ptx and sass are for cu, and asm is for hip and cpp");
        }
    }
    if (!config.emit.empty() && config.mode == Mode::private_) {
        throw bad_input("a private job cannot emit the compiler's output, since artifacts are public");
    }
    if (std::max(config.explore, config.ranked_explore) > k_max_explored_inputs) {
        throw bad_input(fmt::format("a job can explore at most {} inputs", k_max_explored_inputs));
    }
    if (config.explore > 0 && (config.sanitize || config.mode == Mode::compile || config.mode == Mode::profile)) {
        throw bad_input("a job that is only compiled, profiled or sanitized cannot explore",
                        "use mode test, benchmark or leaderboard, without --sanitize");
    }
    if (config.checks_task && config.mode != Mode::test && config.mode != Mode::benchmark) {
        throw bad_input("only a job in mode test or benchmark can check its task");
    }
    if (config.sanitize && config.mode != Mode::test) {
        throw bad_input("only a job in mode test can be sanitized, since a sanitizer spoils every time");
    }
    if (config.sanitize && config.lang != Lang::cpp && required_runtime(config) != Runtime::cuda) {
        throw bad_input(fmt::format("there is no sanitizer for a {} task on {}", name_of(config.lang),
                                    name_of(required_runtime(config))),
                        "there is one for cpp and cu, and for py on an NVIDIA GPU");
    }
}

// Checks each value by itself. `position` is kept at the path of the value that is being checked.
void validate_values(const Config& config, JsonPath& position) {
    for (const auto& [key, files] : {std::pair{"sources", &config.sources}, {"headers", &config.headers}}) {
        for (const SourceFile& file : *files) {
            position = {key, file.name};
            validate_file_name(file.name);
        }
    }
    for (const Define& define : config.defines) {
        position = {"defines", define.name};
        validate_define(define);
    }
    for (const auto& [key, cases] : {std::pair{"tests", &config.tests}, {"benchmarks", &config.benchmarks}}) {
        for (std::size_t index = 0; index < cases->size(); ++index) {
            position = {key, std::to_string(index)};
            validate_case((*cases)[index], config.multi_gpu);
        }
    }
    for (const auto& [key, timeout] : {std::pair{"test_timeout", config.test_timeout},
                                       {"benchmark_timeout", config.benchmark_timeout},
                                       {"ranked_timeout", config.ranked_timeout}}) {
        position = {key};
        validate_timeout(timeout, key);
    }
    for (const auto& [key, member] : k_audit_functions) {
        position = {"audit", key};
        validate_function_name(config.audit.*member);
    }
    for (const auto& [key, text] : {std::pair{"label", &config.label}, {"submission_name", &config.submission_name}}) {
        position = {key};
        if (text->size() > k_max_label_bytes || printable_line(*text) != *text) {
            throw bad_input(fmt::format("{} must be one line of at most {} bytes", key, k_max_label_bytes));
        }
    }
    position = {"commit"};
    if (const std::optional<Commit>& commit = config.commit;
        commit &&
        (!is_commit_hash(commit->sha) || commit->branch.size() + commit->repo.size() > 4 * k_max_label_bytes)) {
        throw bad_input(
            "commit must have a sha of 7 to 64 hex digits in lower case, and a branch and repo of usual length");
    }
    position = {"work"};
    if (!config.work.empty() && config.work.size() != config.benchmarks.size()) {
        throw bad_input(fmt::format("work has {} entries, and must have one for each of the {} benchmarks",
                                    config.work.size(), config.benchmarks.size()));
    }
    std::ranges::for_each(config.work, validate_work);
    position = {"result_key"};
    if (!config.result_key.empty() && base64_decode(config.result_key).value_or("").size() != k_key_bytes) {
        throw bad_input("result_key must be an X25519 public key in base64");
    }
    position.clear();
}

}  // namespace

Runtime required_runtime(const Config& config) {
    return row_of(config.lang).runtime.value_or(config.runtime.value_or(Runtime::cpu));
}

void validate_file_name(std::string_view name) {
    std::optional<std::string_view> reason = unsafe_path_reason(name);
    if (!reason && (name.starts_with('-') || name.starts_with('@'))) {
        reason = "would be taken for an option";
    }
    if (reason) {
        throw bad_input(fmt::format("the file name '{}' {}", name, *reason));
    }
}

void validate_case(const Case& parameters, bool multi_gpu) {
    if (parameters.empty()) {
        throw bad_input("a case has no parameters, and harnesses refuse a blank line");
    }
    // The cases file has no escapes.
    const std::string line = case_line(parameters);
    const bool breaks_line =
        printable(line) != line || contains(line, "\n") || contains(line, "\u2028") || contains(line, "\u2029");
    if (breaks_line || split(line, ';').size() != parameters.size()) {
        throw bad_input(fmt::format(
            "the case '{}' holds a semicolon, line break or control character, which the cases file cannot carry",
            printable_line(line, 100)));
    }
    for (const json::key_value_pair& parameter : parameters) {
        if (parameter.key().empty() || contains(parameter.key(), ":")) {
            throw bad_input(
                fmt::format("the case key '{}' is empty or holds a colon", std::string_view(parameter.key())),
                "put a space after the colon that ends a key");
        }
    }
    if (multi_gpu && !parameters.contains("world_size")) {
        throw bad_input(fmt::format("the case '{}' has no world_size, which multi_gpu requires", line));
    }
}

void validate_work(const CaseWork& work) {
    for (const auto& [key, amount] : {std::pair{"bytes", work.bytes}, {"flops", work.flops}}) {
        if (amount && (!std::isfinite(*amount) || *amount <= 0)) {
            throw bad_input(fmt::format("a case's {} must be a number above 0, not {}", key, *amount));
        }
    }
}

void validate_define(const Define& define) {
    const std::string& name = define.name;
    if (!is_alphanumeric(name, "_") || is_ascii_digit(name.front())) {
        throw bad_input(fmt::format("the define '{}' is not an identifier", name));
    }
    if (define.value && printable_line(*define.value) != *define.value) {
        throw bad_input(fmt::format("the value of the define '{}' holds a control character", name));
    }
}

void validate_function_name(std::string_view name) {
    const auto is_identifier = [](std::string_view part) {
        return is_alphanumeric(part, "_") && !is_ascii_digit(part[0]);
    };
    if (!std::ranges::all_of(split(name, '.'), is_identifier)) {
        throw bad_input(fmt::format("'{}' is not the name of a function", printable_line(name)),
                        "write it like reference.generate_input");
    }
}

void validate_timeout(std::chrono::seconds timeout, std::string_view key) {
    constexpr std::chrono::seconds longest = k_max_job_time;
    if (timeout.count() < 1 || timeout > longest) {
        throw bad_input(fmt::format("{} must be 1 to {} seconds, not {}", key, longest.count(), timeout.count()));
    }
}

void validate(const Config& config, JsonPath* fault) {
    JsonPath unasked;
    validate_values(config, fault != nullptr ? *fault : unasked);
    validate_files(config);
    validate_build_options(config);
    validate_cases(config);
    validate_profile_options(config);
    validate_inspection(config);
    validate_rounds(config.rounds);
    validate_variants(config);
    validate_baseline(config);
    validate_batch(config);
    if (longest_job_time(config) > k_max_job_time) {
        throw bad_input(
            fmt::format("the stages' time-outs add up to more than the limit of {} hours", k_max_job_time.count()),
            cure_for_long_job(config));
    }
}

}  // namespace kernelpad
