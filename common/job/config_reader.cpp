#include "common/job/config_reader.hpp"

#include <array>

namespace kernelpad {
namespace {

using Strings = std::vector<std::string>;

}  // namespace

std::span<const std::string_view> ConfigReader::known_keys() {
    // clang-format off
    static constexpr auto keys = std::to_array<std::string_view>({
        "lang", "mode", "sources", "headers", "main", "arch", "defines", "include_dirs", "libraries", "compile_flags",
        "multi_gpu", "tests", "benchmarks", "test_timeout", "benchmark_timeout", "ranked_timeout", "ranking_by", "seed",
        "task_name", "task_category", "submission", "runtime",
        "profile", "profiler", "trace_id", "trace_ids", "trace_metadata", "profile_benchmarks"});
    // clang-format on
    return keys;
}

Config ConfigReader::read() {
    const Fields fields(m_document, "config", ErrorKind::bad_input);
    Config config;
    config.lang = parse_enum<Lang>(fields.get<std::string>(at("lang")));
    config.mode = parse_enum<Mode>(fields.get<std::string>(at("mode")));
    config.sources = read_files(fields.object(at("sources")));
    config.headers = read_files(fields.find_object(at("headers")));
    config.main = fields.text(at("main"));
    config.arch = fields.find<std::string>(at("arch"));
    config.defines = read_defines(fields.find_object(at("defines")));
    config.include_dirs = fields.get_or<Strings>(at("include_dirs"), {});
    config.libraries = fields.get_or<Strings>(at("libraries"), {});
    config.compile_flags = fields.get_or<Strings>(at("compile_flags"), {});
    config.multi_gpu = fields.get_or(at("multi_gpu"), false);
    config.tests = read_cases(fields, "tests", config.multi_gpu);
    config.benchmarks = read_cases(fields, "benchmarks", config.multi_gpu);
    config.test_timeout = read_timeout(fields, "test_timeout");
    config.benchmark_timeout = read_timeout(fields, "benchmark_timeout");
    config.ranked_timeout = read_timeout(fields, "ranked_timeout");
    config.ranking_by = parse_enum<RankingBy>(fields.get_or<std::string>(at("ranking_by"), "last"));
    config.seed = fields.find<std::int64_t>(at("seed"));
    config.task_name = fields.text(at("task_name"));
    config.task_category = fields.text(at("task_category"));
    config.submission = fields.text(at("submission"));
    if (const std::optional<std::string> runtime = fields.find<std::string>(at("runtime"))) {
        config.runtime = parse_enum<Runtime>(*runtime);
    }
    config.profile = read_profile_options(fields);

    m_position.clear();
    validate(config);
    return config;
}

std::string_view ConfigReader::at(std::string_view key) {
    m_position = {std::string(key)};
    return key;
}

std::vector<SourceFile> ConfigReader::read_files(const std::optional<Fields>& files) {
    std::vector<SourceFile> all;
    if (files) {
        for (const json::key_value_pair& member : files->members()) {
            m_position = {m_position.front(), member.key()};
            validate_file_name(member.key());
            all.push_back({member.key(), files->get<std::string>(member.key())});
        }
    }
    return all;
}

std::vector<Define> ConfigReader::read_defines(const std::optional<Fields>& defines) {
    std::vector<Define> all;
    if (defines) {
        for (const auto& [name, value] : defines->members()) {
            m_position = {m_position.front(), name};
            all.push_back({name, value.is_null() ? std::nullopt : std::optional(python_str(value))});
            validate_define(all.back());
        }
    }
    return all;
}

std::vector<Case> ConfigReader::read_cases(const Fields& fields, std::string_view key, bool multi_gpu) {
    std::vector<Case> cases;
    for (const Fields& parameters : fields.objects(at(key))) {
        m_position = {std::string(key), std::to_string(cases.size())};
        validate_case(parameters.members(), multi_gpu);
        cases.push_back(parameters.members());
    }
    return cases;
}

std::chrono::seconds ConfigReader::read_timeout(const Fields& fields, std::string_view key) {
    const std::chrono::seconds timeout(fields.get_or<std::int64_t>(at(key), k_default_stage_timeout.count()));
    validate_timeout(timeout, key);
    return timeout;
}

ProfileOptions ConfigReader::read_profile_options(const Fields& fields) {
    ProfileOptions options;
    options.after_benchmarks = fields.get_or(at("profile"), false);
    options.profiler = parse_enum<Profiler>(fields.get_or<std::string>(at("profiler"), "auto"));
    options.trace_id_template = fields.get_or(at("trace_id"), options.trace_id_template);
    options.trace_ids = fields.get_or<Strings>(at("trace_ids"), {});
    if (const std::optional<Strings> names = fields.find<Strings>(at("trace_metadata"))) {
        options.metadata.clear();
        for (const std::string& name : *names) {
            options.metadata.insert(parse_enum<MetadataGroup>(name));
        }
    }
    if (const json::value* indices = fields.raw(at("profile_benchmarks"))) {
        const auto fault = [&] { return fields.error("profile_benchmarks", "must be a list of indices from 0"); };
        for (const json::value& index : indices->is_array() ? indices->get_array() : throw fault()) {
            options.benchmarks.push_back(index.is_int64() && index.get_int64() >= 0 ? index.get_int64()
                                                                                    : throw fault());
        }
    }
    return options;
}

Config config_from_json(const json::value& value) {
    return ConfigReader(value).read();
}

}  // namespace kernelpad
