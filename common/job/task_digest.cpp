#include "common/job/task_digest.hpp"

#include <algorithm>
#include <filesystem>
#include <map>

#include "common/base/crypto.hpp"
#include "common/text/ascii.hpp"

namespace kernelpad {
namespace {

json::value with_sorted_keys(const json::value& value) {
    if (value.is_array()) {
        return json_array(value.get_array(), with_sorted_keys);
    }
    if (!value.is_object()) {
        return value;
    }
    std::map<std::string_view, const json::value*> members;
    for (const json::key_value_pair& member : value.get_object()) {
        members.emplace(member.key(), &member.value());
    }
    json::object sorted;
    for (const auto& [key, member] : members) {
        sorted[key] = with_sorted_keys(*member);
    }
    return sorted;
}

bool has_stem(const SourceFile& file, std::string_view stem) {
    return std::filesystem::path(file.name).stem() == stem;
}

// kernelbot does not say which file is the submission, so there it goes by its name, such as submission.py.
const SourceFile* find_submitted_file(const Config& config) {
    const bool is_named = !config.submission.empty();
    const std::string name = is_named ? config.submission : "submission." + std::string(name_of(config.lang));
    const SourceFile* found = nullptr;
    for (const auto* files : {&config.sources, &config.headers}) {
        for (const SourceFile& file : *files) {
            if (file.name == name) {
                return &file;
            }
            if (!is_named && has_stem(file, "submission") && (found == nullptr || file.name < found->name)) {
                found = &file;
            }
        }
    }
    return found;
}

// A task may put the submission under several names. But its reference, or an empty file, can equal one by chance.
bool holds_submission(const SourceFile& file, const SourceFile* submitted) {
    return submitted != nullptr &&
           (&file == submitted || (file.text == submitted->text && !file.text.empty() && !has_stem(file, "reference")));
}

bool has_identifier(std::string_view text, std::string_view name) {
    const auto is_apart = [&](std::size_t at) {
        return at >= text.size() || !is_alphanumeric(text.substr(at, 1), "_");
    };
    for (std::size_t at = text.find(name); at != std::string_view::npos; at = text.find(name, at + 1)) {
        if ((at == 0 || is_apart(at - 1)) && is_apart(at + name.size())) {
            return true;
        }
    }
    return false;
}

}  // namespace

// Stored results are compared by this digest, so a new key may be added only for a task that sets it.
std::string task_digest(const Config& config) {
    json::object task{{"lang", name_of(config.lang)},
                      {"main", config.main},
                      {"tests", json_array(config.tests)},
                      {"benchmarks", json_array(config.benchmarks)},
                      {"test_timeout", config.test_timeout.count()},
                      {"benchmark_timeout", config.benchmark_timeout.count()},
                      {"ranked_timeout", config.ranked_timeout.count()},
                      {"ranking_by", name_of(config.ranking_by)},
                      {"multi_gpu", config.multi_gpu},
                      {"include_dirs", json_array(config.include_dirs)},
                      {"libraries", json_array(config.libraries)},
                      {"compile_flags", json_array(config.compile_flags)},
                      {"audit", config.audit.is_on}};
    set_if_known(task, "explore", config.ranked_explore);
    for (const auto& [key, member] : k_audit_functions) {
        if (config.audit.*member != AuditOptions().*member) {
            task[key] = config.audit.*member;
        }
    }

    const SourceFile* submitted = find_submitted_file(config);
    json::object defines;
    for (const auto& [key, files] : {std::pair{"sources", &config.sources}, {"headers", &config.headers}}) {
        json::object hashes;
        for (const SourceFile& file : *files) {
            const bool is_tasks = !holds_submission(file, submitted);
            hashes[file.name] = is_tasks ? sha256_hex(file.text) : "";
            // A value that none of the task's files names only tunes the submission.
            for (const Define& define : config.defines) {
                if (is_tasks && has_identifier(file.text, define.name)) {
                    defines[define.name] = json_or_null(define.value);
                }
            }
        }
        task[key] = std::move(hashes);
    }
    task["defines"] = std::move(defines);
    return sha256_hex(write_json(with_sorted_keys(task), JsonStyle::python));
}

}  // namespace kernelpad
