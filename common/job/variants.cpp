#include "common/job/variants.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/core.h>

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

bool holds_files(std::string_view key) {
    return key == "sources" || key == "headers";
}

json::value member_or_null(const json::object& object, std::string_view key) {
    return object.contains(key) ? object.at(key) : json::value();
}

json::object changed_files(const json::object& from, const json::object& to) {
    json::object changes;
    for (const json::object* files : {&to, &from}) {
        for (const json::key_value_pair& file : *files) {
            if (member_or_null(from, file.key()) != member_or_null(to, file.key())) {
                changes[file.key()] = member_or_null(to, file.key());
            }
        }
    }
    return changes;
}

void change_files(json::object& files, const json::object& changes) {
    for (const auto& [name, text] : changes) {
        if (text.is_null()) {
            files.stable_erase(name);
        } else {
            files[name] = text;
        }
    }
}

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
    const json::object from = to_json(job);
    const json::object to = to_json(wanted);
    Variant variant{.name = std::move(name)};
    for (const std::string_view key : k_variant_keys) {
        const json::value before = member_or_null(from, key);
        const json::value after = member_or_null(to, key);
        // The values are compared as text, since the order of a case's keys counts.
        if (write_json(before, JsonStyle::python) != write_json(after, JsonStyle::python)) {
            const bool is_by_file = holds_files(key) && before.is_object() && after.is_object();
            variant.changes[key] = is_by_file ? changed_files(before.get_object(), after.get_object()) : after;
        }
    }
    return variant;
}

Config config_of(const Config& job, const Variant& variant) {
    json::object document = to_json(job);
    document.erase("variants");
    document.erase("rounds");
    try {
        for (const auto& [key, value] : variant.changes) {
            if (std::ranges::count(k_variant_keys, std::string_view(key)) == 0) {
                throw bad_input(fmt::format("'{}' is not a key that a variant can change", printable_line(key, 100)));
            }
            if (holds_files(key) && value.is_object() && document[key].is_object()) {
                change_files(document[key].get_object(), value.get_object());
            } else {
                document[key] = value;
            }
        }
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
    validate_rounds(job.rounds);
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
