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
        // A stage that times only some of the benchmarks has the last ones.
        const std::size_t first =
            stage.kind == StageKind::profile ? stage.benchmark_index : config.benchmarks.size() - stage.cases.size();
        for (std::size_t index = 0; index < stage.cases.size(); ++index) {
            run->work.emplace(index, config.work.at(first + index));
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

}  // namespace kernelpad
