#include "launcher/cli/replay.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "common/job/labels.hpp"
#include "common/job/variants.hpp"
#include "launcher/cli/defines.hpp"
#include "launcher/results/reports.hpp"
#include "launcher/task/checkout.hpp"

namespace kernelpad {
namespace {

void resolve_baseline(JobRequest& request, const History& history) {
    const HistoryEntry entry = history.entry_of(*request.baseline);
    for (const std::string& value : spelled_defines(entry.defines)) {
        if (std::ranges::count(request.defines, value) == 0) {
            throw bad_input(
                fmt::format("{} was measured with {}, and a baseline gets the submission's values", entry.id, value),
                fmt::format("add -D {}, or compare the two in a sweep", value));
        }
    }
    request.baseline = history.submission_of(entry.id);
}

Config described_config(const Config& job, const Result& result) {
    if (job.variants.empty()) {
        return job;
    }
    if (job.rounds.threshold_percent) {
        return config_of(job, job.variants.back());
    }
    const auto best = result.variants.empty()
                          ? job.variants.end()
                          : std::ranges::find(job.variants, result.variants.front().name, &Variant::name);
    return best == job.variants.end() ? job : config_of(job, *best);
}

}  // namespace

PreparedJob prepare_with_history(JobRequest request, const std::vector<Gpu>& gpus, const OnWarnings& warn) {
    if (request.task && names_history_entry(*request.task)) {
        throw bad_input(fmt::format("{} stands for a submission, and a task comes first", *request.task),
                        fmt::format("write `kernelpad run TASK {}`", *request.task));
    }
    std::optional<Result> earlier;
    if (request.submission && names_history_entry(*request.submission)) {
        const History history;
        const HistoryEntry entry = history.entry_of(*request.submission);
        request.submission = history.submission_of(entry.id);
        // The values on the command line come later, and so win.
        const std::vector<std::string> values = spelled_defines(entry.defines);
        request.defines.insert(request.defines.begin(), values.begin(), values.end());
        earlier = history.result_of(entry.id);
    }
    if (request.baseline && names_history_entry(*request.baseline)) {
        resolve_baseline(request, History());
    }
    if (!earlier) {
        return prepare_job(request, gpus, warn);
    }
    // The checkout that may hold the history's folder says nothing about the submission.
    const std::optional<std::string> revision = std::exchange(request.commit, std::nullopt);
    PreparedJob job = prepare_job(request, gpus, warn);
    job.config.commit = revision ? find_commit({}, revision) : earlier->commit;
    return job;
}

std::optional<KeptSubmission> submission_to_keep(const PreparedJob& job, const Result& result) {
    if (job.config.batch) {
        return std::nullopt;
    }
    const Config config = described_config(job.config, result);
    for (const auto* files : {&config.sources, &config.headers}) {
        if (const auto file = std::ranges::find(*files, config.submission, &SourceFile::name); file != files->end()) {
            return KeptSubmission{{submission_label(config)->name, file->text}, given_defines(job, config)};
        }
    }
    return std::nullopt;
}

}  // namespace kernelpad
