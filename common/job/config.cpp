#include "common/job/config.hpp"

#include "common/fields.hpp"

namespace kernelpad {
namespace {

using Strings = std::vector<std::string>;

std::vector<SourceFile> read_source_files(const std::optional<Fields>& fields) {
    std::vector<SourceFile> files;
    if (fields) {
        for (const json::key_value_pair& member : fields->members()) {
            files.push_back({member.key(), fields->get<std::string>(member.key())});
        }
    }
    return files;
}

std::vector<Define> read_defines(const std::optional<Fields>& fields) {
    std::vector<Define> defines;
    if (fields) {
        for (const auto& [name, value] : fields->members()) {
            defines.push_back({name, value.is_null() ? std::nullopt : std::optional(python_str(value))});
        }
    }
    return defines;
}

std::vector<Case> read_cases(const Fields& fields, std::string_view key) {
    std::vector<Case> cases;
    for (const Fields& parameters : fields.objects(key)) {
        cases.push_back(parameters.members());
    }
    return cases;
}

std::chrono::seconds read_timeout(const Fields& fields, std::string_view key) {
    return std::chrono::seconds(fields.get_or<std::int64_t>(key, k_default_stage_timeout.count()));
}

ProfileOptions read_profile_options(const Fields& fields) {
    ProfileOptions options;
    options.after_benchmarks = fields.get_or("profile", false);
    options.profiler = parse_enum<Profiler>(fields.get_or<std::string>("profiler", "auto"));
    options.trace_id_template = fields.get_or("trace_id", options.trace_id_template);
    options.trace_ids = fields.get_or<Strings>("trace_ids", {});
    if (const std::optional<Strings> names = fields.find<Strings>("trace_metadata")) {
        options.metadata.clear();
        for (const std::string& name : *names) {
            options.metadata.insert(parse_enum<MetadataGroup>(name));
        }
    }
    if (const json::value* indices = fields.raw("profile_benchmarks")) {
        const auto fault = [&] { return fields.error("profile_benchmarks", "must be a list of indices from 0"); };
        for (const json::value& index : indices->is_array() ? indices->get_array() : throw fault()) {
            options.benchmarks.push_back(index.is_int64() && index.get_int64() >= 0 ? index.get_int64()
                                                                                    : throw fault());
        }
    }
    return options;
}

json::object source_files_json(const std::vector<SourceFile>& files) {
    json::object object;
    for (const SourceFile& file : files) {
        object[file.name] = file.text;
    }
    return object;
}

void write_build_options(const Config& config, json::object& object) {
    json::object defines;
    for (const Define& define : config.defines) {
        defines[define.name] = json_or_null(define.value);
    }
    object["headers"] = source_files_json(config.headers);
    object["defines"] = std::move(defines);
    object["include_dirs"] = json_array(config.include_dirs);
    object["libraries"] = json_array(config.libraries);
    object["compile_flags"] = json_array(config.compile_flags);
}

// Only what differs from the defaults, so that a plain job's config reads like kernelbot's.
void write_profile_options(const ProfileOptions& options, json::object& object) {
    const ProfileOptions defaults;
    if (options.after_benchmarks) {
        object["profile"] = true;
    }
    if (!options.benchmarks.empty()) {
        object["profile_benchmarks"] = json_array(options.benchmarks);
    }
    if (options.profiler != defaults.profiler) {
        object["profiler"] = name_of(options.profiler);
    }
    if (options.trace_id_template != defaults.trace_id_template) {
        object["trace_id"] = options.trace_id_template;
    }
    if (!options.trace_ids.empty()) {
        object["trace_ids"] = json_array(options.trace_ids);
    }
    if (options.metadata != defaults.metadata) {
        object["trace_metadata"] = json_array(options.metadata, name_of<MetadataGroup>);
    }
}

}  // namespace

Config config_from_json(const json::value& value) {
    const Fields fields(value, "config", ErrorKind::bad_input);
    Config config{
        .lang = parse_enum<Lang>(fields.get<std::string>("lang")),
        .mode = parse_enum<Mode>(fields.get<std::string>("mode")),
    };
    config.sources = read_source_files(fields.object("sources"));
    config.headers = read_source_files(fields.find_object("headers"));
    config.main = fields.text("main");
    config.arch = fields.find<std::string>("arch");
    config.defines = read_defines(fields.find_object("defines"));
    config.include_dirs = fields.get_or<Strings>("include_dirs", {});
    config.libraries = fields.get_or<Strings>("libraries", {});
    config.compile_flags = fields.get_or<Strings>("compile_flags", {});
    config.tests = read_cases(fields, "tests");
    config.benchmarks = read_cases(fields, "benchmarks");
    config.test_timeout = read_timeout(fields, "test_timeout");
    config.benchmark_timeout = read_timeout(fields, "benchmark_timeout");
    config.ranked_timeout = read_timeout(fields, "ranked_timeout");
    config.ranking_by = parse_enum<RankingBy>(fields.get_or<std::string>("ranking_by", "last"));
    config.seed = fields.find<std::int64_t>("seed");
    config.multi_gpu = fields.get_or("multi_gpu", false);
    config.task_name = fields.text("task_name");
    config.task_category = fields.text("task_category");
    config.submission = fields.text("submission");
    if (const std::optional<std::string> runtime = fields.find<std::string>("runtime")) {
        config.runtime = parse_enum<Runtime>(*runtime);
    }
    config.profile = read_profile_options(fields);
    validate(config);
    return config;
}

json::object to_json(const Config& config) {
    json::object object{
        {"lang", name_of(config.lang)},
        {"mode", name_of(config.mode)},
        {"arch", json_or_null(config.arch)},
        {"tests", json_array(config.tests)},
        {"benchmarks", json_array(config.benchmarks)},
        {"test_timeout", config.test_timeout.count()},
        {"benchmark_timeout", config.benchmark_timeout.count()},
        {"ranked_timeout", config.ranked_timeout.count()},
        {"ranking_by", name_of(config.ranking_by)},
        {"seed", json_or_null(config.seed)},
        {"multi_gpu", config.multi_gpu},
    };
    set_if_known(object, "task_name", config.task_name);
    set_if_known(object, "task_category", config.task_category);
    set_if_known(object, "submission", config.submission);
    if (config.runtime) {
        object["runtime"] = name_of(*config.runtime);
    }
    write_profile_options(config.profile, object);

    if (config.lang == Lang::py) {
        object["main"] = config.main;
    } else {
        write_build_options(config, object);
    }
    object["sources"] = source_files_json(config.sources);
    return object;
}

Runtime required_runtime(const Config& config) {
    switch (config.lang) {
    case Lang::cu:
        return Runtime::cuda;
    case Lang::hip:
        return Runtime::rocm;
    case Lang::cpp:
        return Runtime::cpu;
    default:
        return config.runtime.value_or(Runtime::cpu);
    }
}

}  // namespace kernelpad
