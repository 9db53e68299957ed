#include "runner/eval/rounds.hpp"

#include <algorithm>
#include <cmath>
#include <list>

#include <fmt/format.h>

#include "common/base/limits.hpp"
#include "common/job/judge.hpp"
#include "common/job/labels.hpp"
#include "common/job/paired.hpp"
#include "common/job/variants.hpp"
#include "runner/eval/stage_verdict.hpp"
#include "runner/system/cancellation.hpp"
#include "runner/system/progress.hpp"

namespace kernelpad {
namespace {

// A round times each case for this long. The built-in harnesses heed it, and a task's own may take its usual time.
constexpr const char* k_round_milliseconds = "50";
// Each variant that starts warm keeps a process that has imported PyTorch, which needs a good part of this memory.
constexpr std::uint64_t k_memory_for_warm_variant = 2 * k_gib;
// This limit keeps one variant's output from making the whole result too large to read.
constexpr std::size_t k_max_variant_lines_bytes = k_mib;

void drop_long_lines(EvalResult& run) {
    if (run.run && write_json(run.run->result.members()).size() > k_max_variant_lines_bytes) {
        run.run->result = {};
        run.warnings.emplace_back("the harness's lines are too long for a job with variants, and were left out");
    }
}

// Builds and tests one variant, and collects the times of its rounds.
class TimedVariant {
public:
    TimedVariant(const Config& job, const Variant& variant, const MakeVariantJob& make_job)
        : m_config(config_of(job, variant)), m_stage(round_stage(m_config)), m_report{.name = variant.name} {
        m_config.mode = Mode::test;
        m_job = make_job(m_config);
        m_result = m_job->run();
        m_config.mode = Mode::benchmark;
        std::ranges::for_each(m_result.runs, drop_long_lines);
        if (!has_passed()) {
            m_job.reset();
        }
    }

    [[nodiscard]] bool has_passed() const { return m_result.verdict == Verdict::passed; }
    [[nodiscard]] const Result& result() const { return m_result; }
    [[nodiscard]] const VariantResult& report() const { return m_report; }
    [[nodiscard]] const std::vector<double>& scores() const { return m_scores; }
    void save_memory() { m_job->save_memory(); }

    void time_round() {
        const Instrumentation brief{.environment = {{"KERNELPAD_ROUND_MS", k_round_milliseconds}}};
        // Each round has inputs of its own, which are the same for all variants. The job reads this config.
        const auto seed = m_config.seed;
        if (!m_scores.empty()) {
            m_config.seed = seed.value_or(0) ^ static_cast<std::int64_t>(m_scores.size());
        }
        m_last_round = m_job->run_more(m_stage, brief);
        m_config.seed = seed;
        m_result.verdict = m_last_round->verdict;
        if (has_passed()) {
            add_times(*m_last_round);
        } else {
            log_progress(
                fmt::format("{}: {} in round {}", m_report.name, name_of(m_result.verdict), m_scores.size() + 1));
            m_job.reset();
        }
        drop_long_lines(*m_last_round);
        m_lines.push_back(m_last_round->run->result);
    }

    void finish() {
        if (m_last_round) {
            m_result.runs.push_back(*std::move(m_last_round));
        }
        if (has_passed() && !m_scores.empty()) {
            m_report.time_ns = median_of(m_scores);
            const auto distance = [this](double score) { return std::abs(score - *m_report.time_ns); };
            m_result.runs.back().run->result =
                m_lines.at(std::ranges::min_element(m_scores, {}, distance) - m_scores.begin());
        } else {
            m_report.cases.clear();
        }
        m_result.task = {};
        label_result(m_result, m_config);
        m_report.verdict = m_result.verdict;
        m_report.reason = m_result.error.empty() ? m_result.runs.back().reason : m_result.error;
        m_report.submission = m_result.submission;
        m_report.defines = m_result.defines;
        m_report.runs = m_result.runs;
        if (m_result.verdict == Verdict::error) {
            m_result.error = m_report.reason;
        }
    }

private:
    // Takes a round that passed, whose cases all have a usable mean. A harness may rank only some of the task's cases.
    void add_times(const EvalResult& round) {
        const Stage reported = as_reported(m_stage, round.run->result);
        m_report.cases.resize(reported.cases.size());
        std::vector<double> times;
        for (const CaseResult& one : round.cases()) {
            // The best run counts, because other programs only ever add time, and seldom disturb every run.
            times.push_back(one.best && *one.best > 0 ? std::min(*one.best, *one.mean) : *one.mean);
            m_report.cases.at(one.index).spec = case_line(reported.cases.at(one.index));
            m_report.cases.at(one.index).times_ns.push_back(times.back());
        }
        m_scores.push_back(combine_times(times, m_config.ranking_by));
    }

    Config m_config;
    Stage m_stage;
    VariantResult m_report;
    std::unique_ptr<VariantJob> m_job;
    Result m_result;
    std::optional<EvalResult> m_last_round;
    // These two have an item for each round.
    std::vector<double> m_scores;
    std::vector<ResultLines> m_lines;
};

// A list never moves its items, which matters because each variant's job refers to that variant's config.
using TimedVariants = std::list<TimedVariant>;

TimedVariants test_variants(const Config& job, const MakeVariantJob& make_job) {
    TimedVariants variants;
    for (const Variant& variant : job.variants) {
        log_progress(fmt::format("variant {} of {}: {}", variants.size() + 1, job.variants.size(), variant.name));
        TimedVariant& added = variants.emplace_back(job, variant, make_job);
        const std::uint64_t room = added.result().machine.memory_bytes / k_memory_for_warm_variant;
        if (added.has_passed() && job.variants.size() > std::max<std::uint64_t>(room, 2)) {
            // Either all variants start warm or none does, so that their times compare.
            added.save_memory();
        }
        if (cancellation_requested()) {
            break;
        }
    }
    return variants;
}

bool wants_another_round(const TimedVariants& variants, std::optional<double> threshold_percent) {
    if (!threshold_percent) {
        return std::ranges::any_of(variants, &TimedVariant::has_passed);
    }
    const auto is_in_doubt = [&](const PairedCase& one) {
        return one.change && judge_change(*one.change, *threshold_percent) == Change::undecided;
    };
    return std::ranges::all_of(variants, &TimedVariant::has_passed) &&
           std::ranges::any_of(pair_cases(variants.front().report(), variants.back().report()), is_in_doubt);
}

// Every second round goes backwards, and the start moves on, so that no variant always follows the same one.
void run_round(TimedVariants& variants, std::size_t round) {
    std::vector<TimedVariant*> order;
    for (TimedVariant& variant : variants) {
        order.push_back(&variant);
    }
    std::ranges::rotate(order, order.begin() + static_cast<std::ptrdiff_t>(round / 2 % order.size()));
    if (round % 2 == 1) {
        std::ranges::reverse(order);
    }
    for (TimedVariant* variant : order) {
        if (variant->has_passed() && !cancellation_requested()) {
            variant->time_round();
        }
    }
}

// Returns a warning if the time limit ended the rounds, or else "".
std::string run_rounds(TimedVariants& variants, const Rounds& rounds) {
    const auto deadline = std::chrono::steady_clock::now() + rounds.time_limit;
    for (std::size_t done = 0; !cancellation_requested() && std::ranges::any_of(variants, &TimedVariant::has_passed);) {
        log_progress(fmt::format("round {} of {}{}", done + 1, rounds.threshold_percent ? "at most " : "", rounds.max));
        run_round(variants, done);
        if (++done == rounds.max || !wants_another_round(variants, rounds.threshold_percent)) {
            break;
        }
        if (std::chrono::steady_clock::now() >= deadline) {
            return fmt::format("the time limit of {} s ended the rounds after {}", rounds.time_limit.count(), done);
        }
    }
    return {};
}

VariantResult compared_with(const TimedVariant& first, const TimedVariant& variant) {
    VariantResult report = variant.report();
    if (report.time_ns && first.report().time_ns) {
        const PairedChange change = paired_change(first.scores(), variant.scores());
        report.change = change;
        report.is_within_noise =
            &variant == &first || (change.low_percent.value_or(1) <= 0 && change.high_percent >= 0);
    }
    return report;
}

}  // namespace

Result evaluate_variants(const Config& job, const MakeVariantJob& make_job) {
    const auto began = std::chrono::steady_clock::now();
    TimedVariants variants = test_variants(job, make_job);
    const auto tested = std::chrono::steady_clock::now();
    const std::string warning = run_rounds(variants, job.rounds);
    std::ranges::for_each(variants, &TimedVariant::finish);

    if (!job.rounds.threshold_percent) {
        variants.sort([](const TimedVariant& one, const TimedVariant& other) {
            return one.report().time_ns.value_or(HUGE_VAL) < other.report().time_ns.value_or(HUGE_VAL);
        });
    }
    Result result = (job.rounds.threshold_percent ? variants.back() : variants.front()).result();
    for (const TimedVariant& variant : variants) {
        result.variants.push_back(compared_with(variants.front(), variant));
    }
    if (!warning.empty()) {
        result.warnings.push_back(warning);
    }
    using Seconds = std::chrono::duration<double>;
    const bool is_warm = result.timing.start == "warm";
    result.timing.phases = {{"builds and tests", Seconds(tested - began).count(), is_warm},
                            {"rounds", Seconds(std::chrono::steady_clock::now() - tested).count(), is_warm}};
    if (cancellation_requested()) {
        result.verdict = Verdict::cancelled;
        result.error = "the job was cancelled";
    }
    if (job.rounds.threshold_percent && result.verdict == Verdict::passed) {
        result.gate = judge_variant(result.variants.front(), result.variants.back(), *job.rounds.threshold_percent);
    }
    result.success = result.error.empty();
    return result;
}

}  // namespace kernelpad
