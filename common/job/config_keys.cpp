#include "common/job/config.hpp"
#include "common/json/keys.hpp"

namespace kernelpad {

// Files are written as an object that maps each file's name to its text.
template <>
struct Codec<std::vector<SourceFile>> {
    static json::value write(const std::vector<SourceFile>& files) {
        json::object object;
        for (const SourceFile& file : files) {
            object[file.name] = file.text;
        }
        return object;
    }

    static std::vector<SourceFile> read(const Fields& fields, std::string_view key) {
        std::vector<SourceFile> files;
        const Fields source = fields.object(key);
        for (const json::key_value_pair& file : source.members()) {
            files.push_back({file.key(), source.get<std::string>(file.key())});
        }
        return files;
    }
};

template <>
struct Codec<std::vector<Define>> {
    static json::value write(const std::vector<Define>& defines) { return to_json(defines); }

    static std::vector<Define> read(const Fields& fields, std::string_view key) {
        std::vector<Define> defines;
        const Fields source = fields.object(key);
        for (const auto& [name, value] : source.members()) {
            defines.push_back({name, value.is_null() ? std::nullopt : std::optional(python_str(value))});
        }
        return defines;
    }
};

template <>
struct Codec<MetadataGroups> {
    static json::value write(const MetadataGroups& groups) { return json_array(groups, name_of<MetadataGroup>); }

    static MetadataGroups read(const Fields& fields, std::string_view key) {
        MetadataGroups groups;
        for (const std::string& name : fields.get<std::vector<std::string>>(key)) {
            groups.insert(parse_enum<MetadataGroup>(name));
        }
        return groups;
    }
};

template <>
struct Codec<std::vector<Emit>> {
    static json::value write(const std::vector<Emit>& kinds) { return json_array(kinds, name_of<Emit>); }

    static std::vector<Emit> read(const Fields& fields, std::string_view key) {
        std::vector<Emit> kinds;
        std::ranges::transform(fields.get<std::vector<std::string>>(key), std::back_inserter(kinds), parse_enum<Emit>);
        return kinds;
    }
};

// The value is false, true, or an object with the names of the task's functions.
template <>
struct Codec<AuditOptions> {
    static json::value write(const AuditOptions& options) {
        json::object names;
        for (const auto& [key, member] : k_audit_functions) {
            names[key] = options.*member;
        }
        return options.is_on ? json::value(names) : false;
    }

    static AuditOptions read(const Fields& fields, std::string_view key) {
        if (fields.raw(key)->is_bool()) {
            return {.is_on = fields.get<bool>(key)};
        }
        AuditOptions options;
        for (const auto& [name, member] : k_audit_functions) {
            options.*member = fields.object(key).get_or(name, options.*member);
        }
        return options;
    }
};

void declare(Keys& keys, CaseWork& work) {
    keys.add_if_set("bytes", work.bytes);
    keys.add_if_set("flops", work.flops);
}

static void declare(Keys& keys, Variant& variant) {  // NOLINT(misc-use-anonymous-namespace): Keys would not find it.
    keys.require("name", variant.name);
    keys.add_others(variant.changes);
}

static void declare(Keys& keys, Rounds& rounds) {  // NOLINT(misc-use-anonymous-namespace): Keys would not find it.
    keys.add("max", rounds.max);
    keys.add("time_limit", rounds.time_limit);
    keys.add_if_set("threshold_percent", rounds.threshold_percent);
}

// NOLINTBEGIN(misc-use-anonymous-namespace): Keys would not find them.
static void declare(Keys& keys, Baseline& baseline) {
    keys.require("name", baseline.name);
    keys.add_if_set("source", baseline.source);
}

static void declare(Keys& keys, BatchCandidate& candidate) {
    keys.require("task", candidate.task);
    keys.add_others(candidate.changes);
}

static void declare(Keys& keys, Batch& batch) {
    keys.require("tasks", batch.tasks);
    keys.require("candidates", batch.candidates);
    keys.add("time_limit", batch.time_limit);
}
// NOLINTEND(misc-use-anonymous-namespace)

// What kernelbot does not send is written only if it is set, so that a plain job's config reads like kernelbot's.
static void declare(Keys& keys, Config& config) {  // NOLINT(misc-use-anonymous-namespace): Keys would not find it.
    keys.require("lang", config.lang);
    keys.require("mode", config.mode);
    keys.add("arch", config.arch);
    keys.add("tests", config.tests);
    keys.add("benchmarks", config.benchmarks);
    keys.add("test_timeout", config.test_timeout);
    keys.add("benchmark_timeout", config.benchmark_timeout);
    keys.add("ranked_timeout", config.ranked_timeout);
    keys.add("ranking_by", config.ranking_by);
    keys.add("seed", config.seed);
    keys.add("multi_gpu", config.multi_gpu);
    keys.add_if_set("task_name", config.task_name);
    keys.add_if_set("task_category", config.task_category);
    keys.add_if_set("submission", config.submission);
    keys.add_if_set("submission_name", config.submission_name);
    keys.add_if_set("label", config.label);
    keys.add_if_set("commit", config.commit);
    keys.add_if_set("work", config.work);
    keys.add_if_set("runtime", config.runtime);
    keys.add_if_set("audit", config.audit);
    keys.add_if_set("allowed_folders", config.allowed_folders);
    keys.add_if_set("result_key", config.result_key);
    keys.add_if_set("emit", config.emit);
    keys.add_if_set("sanitize", config.sanitize);
    keys.add_if_set("tests_first", config.tests_first);
    keys.add_if_set("explore", config.explore);
    keys.add_if_set("ranked_explore", config.ranked_explore);
    keys.add_if_set("check_task", config.checks_task);
    keys.add_if_set("timed_benchmarks", config.timed_benchmarks);
    keys.add("variants", config.variants, !config.variants.empty());
    keys.add("baseline", config.baseline, config.baseline.has_value());
    keys.add("rounds", config.rounds, !config.variants.empty() || config.baseline || config.batch);
    keys.add("batch", config.batch, config.batch.has_value());

    static const ProfileOptions defaults;
    keys.add_if_set("profile", config.profile.after_benchmarks);
    keys.add_if_set("profile_benchmarks", config.profile.benchmarks);
    keys.add_if_set("profiler", config.profile.profiler, defaults.profiler);
    keys.add_if_set("trace_id", config.profile.trace_id_template, defaults.trace_id_template);
    keys.add_if_set("trace_ids", config.profile.trace_ids);
    keys.add_if_set("trace_metadata", config.profile.metadata, defaults.metadata);
    keys.add_if_set("profile_source", config.profile.includes_source);

    const bool is_compiled = row_of(config.lang).is_compiled;
    keys.add("main", config.main, !is_compiled);
    keys.add("headers", config.headers, is_compiled);
    keys.add("defines", config.defines, is_compiled || !config.defines.empty());
    keys.add("include_dirs", config.include_dirs, is_compiled);
    keys.add("libraries", config.libraries, is_compiled);
    keys.add("compile_flags", config.compile_flags, is_compiled);
    keys.require("sources", config.sources);
}

Config config_from_json(const json::value& value, JsonPath* fault) {
    const Fields fields(value, "config", ErrorKind::bad_input);
    Keys keys(fields);
    Config config;
    try {
        declare(keys, config);
    } catch (const Error&) {
        if (fault != nullptr) {
            *fault = {std::string(keys.names().back())};
        }
        throw;
    }
    validate(config, fault);
    return config;
}

json::object to_json(const Config& config) {
    return write_keys(config);
}

json::object to_json(const std::vector<Define>& defines) {
    json::object object;
    for (const Define& define : defines) {
        object[define.name] = json_or_null(define.value);
    }
    return object;
}

std::vector<std::string_view> config_keys() {
    Keys keys;
    Config config;
    declare(keys, config);
    return keys.names();
}

}  // namespace kernelpad
