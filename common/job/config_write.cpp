#include "common/job/config.hpp"

namespace kernelpad {
namespace {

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

}  // namespace kernelpad
