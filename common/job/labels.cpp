#include "common/job/labels.hpp"

#include <climits>

#include "common/base/crypto.hpp"
#include "common/job/stages.hpp"
#include "common/job/task_digest.hpp"
#include "common/text/utf8.hpp"

namespace kernelpad {
namespace {

void add_work(Result& result, const Config& config) {
    for (const Stage& stage : plan_stages(config)) {
        const auto run = std::ranges::find(result.runs, stage.key, &EvalResult::key);
        if (run == result.runs.end() || !row_of(stage.kind).is_timed) {
            continue;
        }
        const std::vector<std::size_t> benchmarks =
            stage.kind == StageKind::profile ? std::vector{stage.benchmark_index} : timed_benchmark_indices(config);
        const std::vector<CaseResult> reported = run->cases();
        const std::vector<std::optional<std::size_t>> positions = match_cases(reported, stage.cases);
        for (std::size_t i = 0; i < reported.size(); ++i) {
            if (const std::optional<std::size_t> position = positions[i]) {
                run->work.emplace(reported[i].index, config.work.at(benchmarks.at(*position)));
            }
        }
    }
}

}  // namespace

std::optional<SubmissionLabel> submission_label(const Config& config) {
    for (const auto* files : {&config.sources, &config.headers}) {
        if (const auto file = std::ranges::find(*files, config.submission, &SourceFile::name); file != files->end()) {
            return SubmissionLabel{config.submission_name.empty() ? file->name : config.submission_name,
                                   sha256_hex(file->text)};
        }
    }
    return std::nullopt;
}

void label_result(Result& result, const Config& config) {
    if (result.task.mode.empty()) {
        result.task = {.name = config.task_name,
                       .category = config.task_category,
                       .lang = std::string(name_of(config.lang)),
                       .mode = std::string(name_of(config.mode))};
    }
    // A batch has many tasks, and a config has no sources after forget_inputs().
    if (result.task.sha256.empty() && result.variants.empty() && !config.batch && !config.sources.empty()) {
        result.task.sha256 = task_digest(config);
    }
    // Other runners name only the host.
    if (result.machine.name.empty()) {
        result.machine.name = printable_line(result.system.hostname, HOST_NAME_MAX);
    }
    if (!result.submission) {
        result.submission = submission_label(config);
    }
    if (result.defines.empty() && result.variants.empty()) {
        result.defines = to_json(config.defines);
    }
    if (result.label.empty()) {
        result.label = config.label;
    }
    if (!result.commit) {
        result.commit = config.commit;
    }
    if (!config.work.empty() && result.variants.empty()) {
        add_work(result, config);
    }
}

void forget_inputs(Config& config) {
    config.sources = std::vector<SourceFile>();
    config.headers = std::vector<SourceFile>();
    config.tests = std::vector<Case>();
    if (config.work.empty()) {
        config.benchmarks = std::vector<Case>();
    }
    for (Variant& variant : config.variants) {
        // Assigning would keep the object's table.
        json::object().swap(variant.changes);
    }
    if (config.baseline && config.baseline->source) {
        std::string().swap(*config.baseline->source);
    }
    if (config.batch) {
        config.batch->tasks = std::vector<json::object>();
        for (BatchCandidate& candidate : config.batch->candidates) {
            json::object().swap(candidate.changes);
        }
    }
}

}  // namespace kernelpad
