#include "common/job/labels.hpp"

#include "common/base/crypto.hpp"
#include "common/job/stages.hpp"

namespace kernelpad {
namespace {

void add_work(Result& result, const Config& config) {
    for (const Stage& stage : plan_stages(config)) {
        const auto run = std::ranges::find(result.runs, stage.key, &EvalResult::key);
        if (run == result.runs.end() || !row_of(stage.kind).is_timed) {
            continue;
        }
        // A stage that is given only some of the benchmarks has the last ones.
        const std::size_t first =
            stage.kind == StageKind::profile ? stage.benchmark_index : config.benchmarks.size() - stage.cases.size();
        const std::vector<CaseResult> reported = run->cases();
        const std::vector<std::optional<std::size_t>> positions = match_cases(reported, stage.cases);
        for (std::size_t i = 0; i < reported.size(); ++i) {
            if (const std::optional<std::size_t> position = positions[i]) {
                run->work.emplace(reported[i].index, config.work.at(first + *position));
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
}

}  // namespace kernelpad
