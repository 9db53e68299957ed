#include "launcher/task/task.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include <fmt/core.h>

#include "common/base/embedded.hpp"
#include "common/base/limits.hpp"
#include "common/base/text_file.hpp"
#include "common/job/exploration.hpp"
#include "common/text/spelling.hpp"
#include "common/text/text.hpp"
#include "launcher/task/kernelbench.hpp"

namespace kernelpad {

std::span<const EmbeddedFile> python_harness();

namespace {

constexpr std::string_view k_submission_marker = "@SUBMISSION@";

template <typename Enum>
Enum read_choice(const YamlNode& node) {
    const std::string& name = node.text();
    return node.with_location([&] { return parse_enum<Enum>(name); });
}

void append_texts(const YamlNode& map, std::string_view key, std::vector<std::string>& target) {
    if (const YamlNode* list = map.find(key)) {
        std::ranges::move(list->texts(), std::back_inserter(target));
    }
}

// A task that was written on Windows or macOS may spell a path in ways that only those forgive.
void require_file(const fs::path& path) {
    std::error_code code;
    if (fs::exists(path, code) || code) {
        return;
    }
    std::vector<std::string> neighbours;
    for (const fs::path& other : fs::directory_iterator(path.has_parent_path() ? path.parent_path() : ".", code)) {
        neighbours.push_back(other.filename());
    }
    std::ranges::sort(neighbours);
    std::vector<std::string_view> names(neighbours.begin(), neighbours.end());
    names.push_back(k_submission_marker);
    throw bad_input(fmt::format("cannot read {}: No such file or directory", path.string()),
                    contains(path.native(), "\\") ? "write the path with /, not \\"
                                                  : did_you_mean(path.filename().native(), names));
}

std::string read_source(const fs::path& path) {
    require_file(path);
    return read_text_file(path, k_max_config_bytes);
}

std::vector<SourceFile> read_task_files(const YamlNode& list, Task& task) {
    std::vector<SourceFile> files;
    std::uint64_t total = 0;
    for (const YamlNode& entry : list.items()) {
        const std::string& name = entry.at("name").text();
        const std::string& source = entry.at("source").text();
        entry.at("name").with_location([&] { validate_file_name(name); });

        // If two files have one name, the later one's text is kept, in the earlier one's position.
        auto file = std::ranges::find(files, name, &SourceFile::name);
        if (file == files.end()) {
            file = files.insert(file, {name, ""});
        } else {
            task.warnings.push_back(fmt::format("{}: the file '{}' is given again, so its earlier source is ignored",
                                                entry.location, name));
        }
        std::erase(task.submission_names, name);
        if (source == k_submission_marker) {
            task.submission_names.push_back(name);
            file->text.clear();
        } else {
            const fs::path& path = task.source_files.emplace_back(task.file.parent_path() / source);
            file->text = entry.at("source").with_location([&] { return read_source(path); });
        }
        total += file->text.size();
        if (total > k_max_config_bytes) {
            throw entry.error("the task's files come to more than the limit of 32 MiB");
        }
    }
    if (task.submission_names.empty()) {
        throw list.error(
            fmt::format("no file has the source {}, so a submission has nowhere to go", k_submission_marker));
    }
    return files;
}

std::vector<SourceFile>::iterator find_listed_file(std::vector<SourceFile>& files, const YamlNode& name) {
    const auto found = std::ranges::find(files, name.text(), &SourceFile::name);
    if (found == files.end()) {
        std::vector<std::string_view> names(files.size());
        std::ranges::transform(files, names.begin(), &SourceFile::name);
        throw name.error(
            fmt::format("{} names '{}', which is not among the files or is named twice", name.key, name.text()),
            did_you_mean(name.text(), names));
    }
    return found;
}

void read_python_config(const YamlNode& node, std::vector<SourceFile> files, Config& config) {
    node.allow_only({"main"});
    config.main = find_listed_file(files, node.at("main"))->name;
    config.sources = std::move(files);
}

void use_built_in_harness(const YamlNode& list, std::vector<SourceFile> files, Config& config) {
    const EmbeddedFile& harness = python_harness().front();
    const auto has = [&](std::string_view name) { return std::ranges::count(files, name, &SourceFile::name) > 0; };
    if (has(harness.name) || !has("reference.py") || !has("submission.py")) {
        throw list.error("config is missing, and the built-in harness needs reference.py, submission.py and no eval.py",
                         "list those two under files, or name a harness of your own with `config: {main: eval.py}`");
    }
    config.sources = std::move(files);
    list.with_location([&] { add_built_in_harness(config); });
}

void read_native_config(const YamlNode& node, std::vector<SourceFile> files, Config& config) {
    node.allow_only({"sources", "include_dirs", "defines", "compile_flags", "libraries"});
    for (const YamlNode& name : node.at("sources").items()) {
        const auto file = find_listed_file(files, name);
        config.sources.push_back(std::move(*file));
        files.erase(file);
    }
    if (config.sources.empty()) {
        throw node.at("sources").error("sources names no file to compile");
    }
    config.headers = std::move(files);

    append_texts(node, "include_dirs", config.include_dirs);
    append_texts(node, "compile_flags", config.compile_flags);
    append_texts(node, "libraries", config.libraries);
    if (const YamlNode* defines = node.find("defines")) {
        for (const YamlNode& member : defines->members()) {
            const Define define{member.key,
                                member.is_null() ? std::nullopt : std::optional(python_str(member.to_json()))};
            member.with_location([&] { validate_define(define); });
            config.defines.push_back(define);
        }
    }
}

// `work` gives the amounts of a case only if it is a map. Otherwise it is an ordinary parameter.
const YamlNode* find_work(const YamlNode& entry) {
    const YamlNode* work = entry.find("work");
    return work != nullptr && work->kind == YamlNode::Kind::map ? work : nullptr;
}

std::optional<double> read_amount(const YamlNode& work, std::string_view key) {
    const YamlNode* node = work.find(key);
    if (node == nullptr) {
        return std::nullopt;
    }
    // YAML 1.1 reads 2e9 as text.
    const json::value value = node->to_json();
    const std::optional<double> amount =
        value.is_number() ? value.to_number<double>() : parse_number<double>(node->text());
    return amount ? amount : throw node->error(fmt::format("{} must be a number, not '{}'", key, node->text()));
}

std::vector<CaseWork> read_work(const YamlNode* benchmarks) {
    std::vector<CaseWork> all;
    for (std::size_t index = 0; benchmarks != nullptr && index < benchmarks->items().size(); ++index) {
        if (const YamlNode* work = find_work(benchmarks->items()[index])) {
            work->allow_only({"bytes", "flops"});
            all.resize(benchmarks->items().size());
            all[index] = {read_amount(*work, "bytes"), read_amount(*work, "flops")};
            work->with_location([&] { validate_work(all[index]); });
        }
    }
    return all;
}

std::vector<Case> read_task_cases(const YamlNode* list, bool multi_gpu) {
    std::vector<Case> cases;
    if (list != nullptr) {
        for (const YamlNode& entry : list->items()) {
            if (entry.kind != YamlNode::Kind::map) {
                throw entry.error(
                    fmt::format("each of the {} must be a map, such as {{size: 1024, seed: 1}}", entry.key));
            }
            cases.push_back(entry.to_json().as_object());
            if (find_work(entry) != nullptr) {
                cases.back().stable_erase("work");
            }
            entry.with_location([&] { validate_case(cases.back(), multi_gpu); });
        }
    }
    return cases;
}

void read_stage_timeout(const YamlNode& root, std::string_view key, std::chrono::seconds& timeout) {
    if (const YamlNode* node = root.find(key)) {
        timeout = std::chrono::seconds(node->integer());
        node->with_location([&] { validate_timeout(timeout, key); });
    }
}

AuditOptions read_audit(const YamlNode& node, const Config& config) {
    if (node.kind != YamlNode::Kind::map) {
        return {.is_on = node.boolean()};
    }
    node.allow_only({"generate", "check", "reference", "kernel"});
    AuditOptions options;
    for (const auto& [key, member] : k_audit_functions) {
        if (const YamlNode* name = node.find(key)) {
            options.*member = name->text();
            name->with_location([name] { validate_function_name(name->text()); });
            // With a mistyped name the audit would find no function, and be skipped.
            const std::string function = name->text().substr(name->text().rfind('.') + 1);
            const auto has_it = [&](const SourceFile& file) {
                return contains(file.text, function + "(") || contains(file.text, function + " ") ||
                       contains(file.text, function + "\n");
            };
            if (std::ranges::none_of(config.sources, has_it)) {
                throw name->error(fmt::format("no file of the task has the name '{}'", function));
            }
        }
    }
    return options;
}

void read_evaluation(const YamlNode& root, Config& config) {
    if (const YamlNode* node = root.find("multi_gpu")) {
        config.multi_gpu = node->boolean();
    }
    if (const YamlNode* node = root.find("ranking_by")) {
        config.ranking_by = read_choice<RankingBy>(*node);
    }
    if (const YamlNode* node = root.find("seed")) {
        config.seed = node->integer();
    }
    if (const YamlNode* node = root.find("audit")) {
        config.audit = read_audit(*node, config);
    }
    if (const YamlNode* node = root.find("explore")) {
        if (node->integer() < 0 || std::cmp_greater(node->integer(), k_max_explored_inputs)) {
            throw node->error(fmt::format("explore must be 0 to {} inputs", k_max_explored_inputs));
        }
        config.ranked_explore = node->integer();
    }
    config.tests = read_task_cases(root.find("tests"), config.multi_gpu);
    config.benchmarks = read_task_cases(root.find("benchmarks"), config.multi_gpu);
    config.work = read_work(root.find("benchmarks"));
    read_stage_timeout(root, "test_timeout", config.test_timeout);
    read_stage_timeout(root, "benchmark_timeout", config.benchmark_timeout);
    read_stage_timeout(root, "ranked_timeout", config.ranked_timeout);
}

bool is_native_source(const fs::path& file) {
    constexpr std::array<std::string_view, 9> extensions{".cu",  ".cuh", ".hip", ".cpp", ".cc",
                                                         ".cxx", ".c",   ".hpp", ".h"};
    return std::ranges::count(extensions, to_lower(file.extension().native())) > 0;
}

}  // namespace

void add_built_in_harness(Config& config) {
    config.main = python_harness().front().name;
    for (const EmbeddedFile& file : python_harness()) {
        if (std::ranges::count(config.sources, file.name, &SourceFile::name) > 0) {
            throw bad_input(fmt::format("the built-in harness needs the name {} for a file of its own", file.name),
                            "give that file another name");
        }
        config.sources.push_back({std::string(file.name), std::string(file.bytes)});
    }
}

Task load_task(const fs::path& path, std::span<const std::string> sizes) {
    std::error_code ignored;
    Task task{.file = fs::is_directory(path, ignored) ? path / "task.yml" : path};
    require_file(task.file);
    if (to_lower(task.file.extension().native()) == ".py") {
        return load_kernelbench_problem(task.file, sizes);
    }
    if (is_native_source(task.file)) {
        throw not_a_task(task.file);
    }
    if (!sizes.empty()) {
        throw bad_input(
            fmt::format("only a KernelBench problem's sizes can be overridden, and {} is none", task.file.string()),
            "change its tests and benchmarks there");
    }
    task.document = load_yaml(task.file);
    const YamlNode& root = task.document;
    task.warnings = root.duplicate_key_warnings();
    // description and templates are for a bot to show; they play no part in a job.
    root.allow_only({"name", "category", "description", "templates", "gpus", "lang", "files", "config", "libraries",
                     "tests", "benchmarks", "test_timeout", "benchmark_timeout", "ranked_timeout", "ranking_by", "seed",
                     "multi_gpu", "audit", "explore"});

    Config& config = task.config;
    const YamlNode* name = root.find("name");
    const YamlNode* category = root.find("category");
    config.task_name =
        name != nullptr ? name->text() : fs::absolute(task.file).lexically_normal().parent_path().filename().string();
    config.task_category = category != nullptr ? category->text() : "";
    config.lang = read_choice<Lang>(root.at("lang"));
    append_texts(root, "gpus", task.gpus);
    append_texts(root, "libraries", config.libraries);

    const auto read_config = row_of(config.lang).is_compiled ? read_native_config : read_python_config;
    std::vector<SourceFile> files = read_task_files(root.at("files"), task);
    const bool is_built_in = !row_of(config.lang).is_compiled && root.find("config") == nullptr;
    const YamlNode& described = root.at(is_built_in ? "files" : "config");
    (is_built_in ? use_built_in_harness : read_config)(described, std::move(files), config);
    config.submission = task.submission_names.front();
    read_evaluation(root, config);

    // The mode is not known yet, and compile is the one that asks for no cases.
    config.mode = Mode::compile;
    described.with_location([&] { validate(config); });
    return task;
}

std::vector<fs::path> listed_sources(const fs::path& file) {
    std::vector<fs::path> sources;
    try {
        const YamlNode document = load_yaml(file);
        for (const YamlNode& entry : document.at("files").items()) {
            if (const std::string& source = entry.at("source").text(); source != k_submission_marker) {
                sources.emplace_back(source);
            }
        }
    } catch (const Error&) {
        return sources;
    }
    return sources;
}

bool is_default_submission(const fs::path& path) {
    return path.stem() == "submission";
}

fs::path default_submission(const Task& task) {
    if (task.kernelbench_problem && defines_name(*task.kernelbench_problem, "ModelNew")) {
        return task.file;
    }
    const fs::path folder = task.file.parent_path();
    std::vector<fs::path> candidates;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder.empty() ? "." : folder)) {
        if (is_default_submission(entry) && entry.is_regular_file()) {
            candidates.push_back(folder / entry.path().filename());
        }
    }
    if (candidates.size() > 1) {
        const fs::path expected = fs::path(task.config.submission).extension();
        std::erase_if(candidates, [&](const fs::path& candidate) { return candidate.extension() != expected; });
    }
    if (candidates.size() != 1) {
        throw bad_input(fmt::format("there is no single submission.* beside {}", task.file.string()),
                        "name the submission after the task on the command line");
    }
    return candidates.front();
}

std::string text_as_submission(const Task& task, const std::string& text) {
    // A problem may be submitted to itself. The runner takes two files with one text for copies of the submission, so
    // the line is added even if the problem has a ModelNew.
    return text == task.kernelbench_problem ? text + "\nModelNew = globals().get(\"ModelNew\", Model)\n" : text;
}

Config with_submission(const Task& task, const std::string& text) {
    Config config = task.config;
    for (std::vector<SourceFile>* files : {&config.sources, &config.headers}) {
        for (SourceFile& file : *files) {
            if (std::ranges::count(task.submission_names, file.name) > 0) {
                file.text = text_as_submission(task, text);
            }
        }
    }
    return config;
}

}  // namespace kernelpad
