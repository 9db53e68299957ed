#include "runner/eval/timed_job.hpp"

#include <algorithm>
#include <cmath>

#include "common/base/limits.hpp"
#include "common/job/judge.hpp"
#include "common/job/paired.hpp"
#include "runner/eval/stage_verdict.hpp"
#include "runner/system/device_lease.hpp"

namespace kernelpad {
namespace {

constexpr std::size_t k_max_variant_lines_bytes = k_mib;

}  // namespace

void drop_long_lines(EvalResult& run) {
    if (run.run && write_json(run.run->result.members()).size() > k_max_variant_lines_bytes) {
        run.run->result = {};
        run.warnings.emplace_back("the harness's lines are too long for a job with variants, and were left out");
    }
}

TimedJob::TimedJob(Config config, Stages stages, const MakeJob& make_job, const std::optional<std::string>& sharing_key)
    : m_config(std::move(config)), m_mode(m_config.mode), m_stage(round_stage(m_config)) {
    if (stages == Stages::tests && !m_config.tests.empty()) {
        m_config.mode = Mode::test;
    }
    m_job = make_job(m_config, sharing_key);
}

void TimedJob::run_stages() {
    m_result = m_job->run();
    m_config.mode = m_mode;
    if (!has_passed()) {
        release();
    }
}

void TimedJob::time_round(std::chrono::milliseconds time_for_case) {
    const Instrumentation brief{.environment = {{"KERNELPAD_ROUND_MS", std::to_string(time_for_case.count())}},
                                .reads_gpu_state = m_scores.empty()};
    // The round may hold the lease in another job's name, and this job's imports would then be paused.
    const DeviceLease lease(device(), DeviceUse::timed);
    // Each round has inputs of its own, which are the same for all jobs in it. The job reads this config.
    const auto seed = m_config.seed;
    if (!m_scores.empty()) {
        m_config.seed = seed.value_or(0) ^ static_cast<std::int64_t>(m_scores.size());
    }
    EvalResult round = m_job->run_more(m_stage, brief);
    // Reading a GPU's state takes longer than a round, so the first reading stands for all.
    if (m_last_round) {
        round.gpu_state = std::move(m_last_round->gpu_state);
        round.warnings = round.warnings.empty() ? std::move(m_last_round->warnings) : round.warnings;
    }
    m_last_round = std::move(round);
    m_config.seed = seed;
    if (has_passed()) {
        add_times(*m_last_round);
    }
    drop_long_lines(*m_last_round);
    m_lines.push_back(m_last_round->run->result);
}

// Takes a round that passed, whose cases all have a usable mean. A harness may rank only some of the task's cases.
void TimedJob::add_times(const EvalResult& round) {
    const Stage reported = as_reported(m_stage, round.run->result);
    m_cases.resize(reported.cases.size());
    std::vector<double> times;
    for (const CaseResult& one : round.cases()) {
        // The best run counts, because other programs only ever add time, and seldom disturb every run.
        times.push_back(one.best && *one.best > 0 ? std::min(*one.best, *one.mean) : *one.mean);
        m_cases.at(one.index).spec = case_line(reported.cases.at(one.index));
        m_cases.at(one.index).times_ns.push_back(times.back());
    }
    m_scores.push_back(combine_times(times, m_config.ranking_by));
}

std::string TimedJob::reason() const {
    if (m_last_round || has_passed()) {
        return has_passed() ? "" : m_last_round->reason;
    }
    const auto failed = std::ranges::find(m_result.runs, m_result.verdict, &EvalResult::verdict);
    return m_result.error.empty() && failed != m_result.runs.end() ? failed->reason : m_result.error;
}

std::optional<EvalResult> TimedJob::typical_round() const {
    std::optional<EvalResult> round = m_last_round;
    if (const std::optional<double> median = time_ns()) {
        const auto distance = [&](double score) { return std::abs(score - *median); };
        round->run->result = m_lines.at(std::ranges::min_element(m_scores, {}, distance) - m_scores.begin());
    }
    return round;
}

std::optional<double> TimedJob::time_ns() const {
    return has_passed() && !m_scores.empty() ? std::optional(median_of(m_scores)) : std::nullopt;
}

}  // namespace kernelpad
