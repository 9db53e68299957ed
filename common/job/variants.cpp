#include "common/job/variants.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/core.h>

#include "common/job/config_changes.hpp"
#include "common/job/stages.hpp"
#include "common/text/utf8.hpp"

namespace kernelpad {
namespace {

// These limits keep a result small enough for its readers.
constexpr std::size_t k_max_times_in_result = 1'000'000;
constexpr std::size_t k_max_variant_name_bytes = 1024;

// A variant may change these keys of the config. The others belong to the job as a whole.
constexpr std::array<std::string_view, 20> k_variant_keys{
    "sources",        "headers",   "main",      "submission",    "submission_name", "defines",
    "include_dirs",   "libraries", "arch",      "compile_flags", "tests",           "benchmarks",
    "work",           "seed",      "multi_gpu", "commit",        "test_timeout",    "benchmark_timeout",
    "ranked_timeout", "ranking_by"};

}  // namespace

void validate_rounds(const Rounds& rounds) {
    if (rounds.max < 1 || rounds.max > k_max_rounds) {
        throw bad_input(fmt::format("the rounds must be 1 to {}", k_max_rounds));
    }
    validate_timeout(rounds.time_limit, "the rounds' time limit");
    if (rounds.threshold_percent && (!std::isfinite(*rounds.threshold_percent) || *rounds.threshold_percent < 0)) {
        throw bad_input("the threshold must be a percentage of 0 or more");
    }
}

Variant variant_of(const Config& job, const Config& wanted, std::string name) {
    return {std::move(name), config_changes(to_json(job), to_json(wanted), k_variant_keys)};
}

Config config_of(const Config& job, const Variant& variant) {
    json::object document = to_json(job);
    for (const char* key : {"variants", "baseline", "rounds"}) {
        document.erase(key);
    }
    try {
        apply_config_changes(document, variant.changes, k_variant_keys, "a variant");
        Config config = config_from_json(document);
        if (config.tests.empty()) {
            throw bad_input("each variant is tested before it is timed, and the task has no tests");
        }
        return config;
    } catch (const Error& error) {
        throw error.within(fmt::format("variant '{}'", variant.name));
    }
}

void validate_variants(const Config& job) {
    if (job.variants.empty()) {
        return;
    }
    if (job.variants.size() > k_max_variants) {
        throw bad_input(fmt::format("the job has more than the limit of {} variants", k_max_variants));
    }
    if (job.mode != Mode::benchmark || job.profile.after_benchmarks || !job.emit.empty()) {
        throw bad_input("a job with variants has mode benchmark, and neither profiles nor emits");
    }
    if (job.rounds.threshold_percent && job.variants.size() != 2) {
        throw bad_input("a threshold goes with two variants: the base, and then the new one");
    }
    std::set<std::string> names;
    std::size_t times = 0;
    for (const Variant& variant : job.variants) {
        const std::string& name = variant.name;
        if (name.empty() || name.size() > k_max_variant_name_bytes || printable_line(name) != name) {
            throw bad_input(
                fmt::format("a variant's name must be one line of 1 to {} bytes", k_max_variant_name_bytes));
        }
        if (!names.insert(name).second) {
            throw bad_input(fmt::format("the variant '{}' is given twice", name));
        }
        times += config_of(job, variant).benchmarks.size() * job.rounds.max;
    }
    if (times > k_max_times_in_result) {
        throw bad_input(
            fmt::format("variants times benchmarks times rounds is more than the limit of {}", k_max_times_in_result));
    }
}

}  // namespace kernelpad
