#include "common/job/batch.hpp"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "common/job/config_changes.hpp"
#include "common/job/variants.hpp"
#include "common/text/utf8.hpp"

namespace kernelpad {
namespace {

constexpr std::size_t k_max_candidate_reason_bytes = 1000;

// These keys are the same for all candidates, or are not for a batch at all.
constexpr std::array<std::string_view, 7> k_keys_of_whole_batch{
    "mode", "runtime", "allowed_folders", "result_key", "rounds", "variants", "batch"};

const std::vector<std::string_view>& candidate_keys() {
    static const std::vector<std::string_view> keys = [] {
        std::vector<std::string_view> all = config_keys();
        std::erase_if(all, [](std::string_view key) { return std::ranges::count(k_keys_of_whole_batch, key) > 0; });
        return all;
    }();
    return keys;
}

// Two jobs have the same text if they differ only in their submissions.
std::string task_identity(Config job) {
    for (auto* files : {&job.sources, &job.headers}) {
        std::erase_if(*files, [&](const SourceFile& file) { return file.name == job.submission; });
    }
    job.submission_name.clear();
    job.label.clear();
    job.commit.reset();
    return write_json(to_json(job), JsonStyle::python);
}

void refuse_extras(const Config& job) {
    if (job.profile.after_benchmarks || !job.emit.empty() || !job.variants.empty()) {
        throw bad_input("a batch has no variants, and neither profiles nor emits");
    }
    if (job.tests.empty()) {
        throw bad_input("each candidate is tested before it is timed, and the task has no tests");
    }
}

}  // namespace

Config make_batch(std::span<const Config> jobs) {
    Config config = jobs.front();
    const json::object first = to_json(config);
    Batch& batch = config.batch.emplace();
    // A task is sent as the job of its first candidate.
    std::map<std::string, std::size_t> task_indices;
    std::vector<json::object> tasks;
    for (const Config& job : jobs) {
        const json::object own = to_json(job);
        const auto [task, is_new] = task_indices.emplace(task_identity(job), tasks.size());
        if (is_new) {
            tasks.push_back(own);
            batch.tasks.push_back(config_changes(first, own, candidate_keys()));
        }
        batch.candidates.push_back({task->second, config_changes(tasks.at(task->second), own, candidate_keys())});
    }
    return config;
}

BatchJobs::BatchJobs(const Config& batch) : m_batch(batch.batch.value()), m_first(to_json(batch)) {
    m_first.erase("batch");
}

Config BatchJobs::at(std::size_t index) const try {
    const BatchCandidate& candidate = m_batch.candidates.at(index);
    if (candidate.task >= m_batch.tasks.size()) {
        throw bad_input(fmt::format("there is no task {}: the batch has {}, numbered from 0", candidate.task,
                                    m_batch.tasks.size()));
    }
    json::object document = m_first;
    apply_config_changes(document, m_batch.tasks[candidate.task], candidate_keys(), "a batch's task");
    apply_config_changes(document, candidate.changes, candidate_keys(), "a candidate");
    Config job = config_from_json(document);
    refuse_extras(job);
    return job;
} catch (const Error& error) {
    throw error.within(fmt::format("candidate {}", index));
}

void for_each_inner_job(const Config& config, const std::function<void(const Config&)>& visit) {
    for (const Variant& variant : config.variants) {
        visit(config_of(config, variant));
    }
    if (config.batch) {
        const BatchJobs jobs(config);
        for (std::size_t index = 0; index < jobs.size(); ++index) {
            visit(jobs.at(index));
        }
    }
}

std::string brief_reason(std::string_view reason) {
    std::string line = printable_line(reason, k_max_candidate_reason_bytes);
    for (std::size_t width = k_max_candidate_reason_bytes / 2; line.size() > k_max_candidate_reason_bytes; width /= 2) {
        line = printable_line(reason, width);
    }
    return line;
}

void validate_batch(const Config& config) {
    if (!config.batch) {
        return;
    }
    if (config.batch->candidates.empty() || config.batch->candidates.size() > k_max_candidates) {
        throw bad_input(fmt::format("a batch must have 1 to {} candidates", k_max_candidates));
    }
    if (config.mode != Mode::benchmark && config.mode != Mode::leaderboard) {
        throw bad_input(fmt::format("a batch cannot have mode {}", name_of(config.mode)),
                        "use mode benchmark or leaderboard");
    }
    validate_timeout(config.batch->time_limit, "the batch's time limit");
    refuse_extras(config);
    // Unpacking a job validates it.
    for_each_inner_job(config, [](const Config& /*job*/) {});
}

}  // namespace kernelpad
