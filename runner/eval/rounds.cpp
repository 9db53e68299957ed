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
#include "runner/system/cancellation.hpp"
#include "runner/system/progress.hpp"

namespace kernelpad {
namespace {

// For each case. The built-in harnesses heed it; another takes its usual time.
constexpr const char* k_round_milliseconds = "50";
// A process that has imported PyTorch takes a good part of this.
constexpr std::uint64_t k_memory_for_warm_variant = 2 * k_gib;
// So that one variant's flood cannot make the result of all unreadable.
constexpr std::size_t k_max_variant_lines_bytes = k_mib;

void drop_long_lines(EvalResult& run) {
    if (run.run && write_json(run.run->result.members()).size() > k_max_variant_lines_bytes) {
        run.run->result = {};
        run.warnings.emplace_back("the harness's lines are too long for a job with variants, and were left out");
    }
}

// One variant on its way through the job.
class Entrant {
public:
    Entrant(const Config& job, const Variant& variant, const EnterContender& enter)
        : m_config(config_of(job, variant)), m_stage(plan_stages(m_config).front()), m_shown{.name = variant.name} {
        m_config.mode = Mode::test;
        m_contender = enter(m_config);
        m_result = m_contender->run();
        m_config.mode = Mode::benchmark;
        std::ranges::for_each(m_result.runs, drop_long_lines);
        if (!is_in()) {
            m_contender.reset();
        }
    }

    [[nodiscard]] bool is_in() const { return m_result.verdict == Verdict::passed; }
    [[nodiscard]] const Result& result() const { return m_result; }
    [[nodiscard]] const VariantResult& shown() const { return m_shown; }
    [[nodiscard]] const std::vector<double>& scores() const { return m_scores; }
    void save_memory() { m_contender->save_memory(); }

    void time_round() {
        const Instrumentation brief{.environment = {{"KERNELPAD_ROUND_MS", k_round_milliseconds}}};
        m_last_round = m_contender->run_more(m_stage, brief);
        m_result.verdict = m_last_round->verdict;
        if (is_in()) {
            add_times(m_last_round->cases());
        } else {
            log_progress(
                fmt::format("{}: {} in round {}", m_shown.name, name_of(m_result.verdict), m_scores.size() + 1));
            m_contender.reset();
        }
        drop_long_lines(*m_last_round);
        m_lines.push_back(m_last_round->run->result);
    }

    void finish() {
        if (m_last_round) {
            m_result.runs.push_back(*std::move(m_last_round));
        }
        if (is_in() && !m_scores.empty()) {
            m_shown.time_ns = median_of(m_scores);
            const auto distance = [this](double score) { return std::abs(score - *m_shown.time_ns); };
            m_result.runs.back().run->result =
                m_lines.at(std::ranges::min_element(m_scores, {}, distance) - m_scores.begin());
        } else {
            m_shown.cases.clear();
        }
        m_result.task = {};
        label_result(m_result, m_config);
        m_shown.verdict = m_result.verdict;
        m_shown.reason = m_result.error.empty() ? m_result.runs.back().reason : m_result.error;
        m_shown.submission = m_result.submission;
        m_shown.defines = m_result.defines;
        m_shown.runs = m_result.runs;
        if (m_result.verdict == Verdict::error) {
            m_result.error = m_shown.reason;
        }
    }

private:
    // A stage that passed has each case, with a usable mean.
    void add_times(const std::vector<CaseResult>& cases) {
        m_shown.cases.resize(cases.size());
        const bool is_geometric = m_config.ranking_by == RankingBy::geom;
        double mean = 0;
        for (const CaseResult& one : cases) {
            // A neighbour only ever adds time. It can treble a median, and seldom touches every run.
            const double time = one.best && *one.best > 0 ? std::min(*one.best, *one.mean) : *one.mean;
            m_shown.cases.at(one.index).spec = case_line(m_stage.cases.at(one.index));
            m_shown.cases.at(one.index).times_ns.push_back(time);
            mean += (is_geometric ? std::log(time) : time) / static_cast<double>(cases.size());
        }
        m_scores.push_back(is_geometric ? std::exp(mean) : mean);
    }

    Config m_config;
    Stage m_stage;
    VariantResult m_shown;
    std::unique_ptr<Contender> m_contender;
    Result m_result;
    std::optional<EvalResult> m_last_round;
    // By round.
    std::vector<double> m_scores;
    std::vector<ResultLines> m_lines;
};

// A list, since each contender refers to its entrant's config.
using Entrants = std::list<Entrant>;

Entrants test_variants(const Config& job, const EnterContender& enter) {
    Entrants entrants;
    for (const Variant& variant : job.variants) {
        log_progress(fmt::format("variant {} of {}: {}", entrants.size() + 1, job.variants.size(), variant.name));
        Entrant& added = entrants.emplace_back(job, variant, enter);
        const std::uint64_t room = added.result().machine.memory_bytes / k_memory_for_warm_variant;
        if (added.is_in() && job.variants.size() > std::max<std::uint64_t>(room, 2)) {
            // All or none, so that they start alike.
            added.save_memory();
        }
        if (cancellation_requested()) {
            break;
        }
    }
    return entrants;
}

bool wants_another_round(const Entrants& entrants, std::optional<double> threshold_percent) {
    if (!threshold_percent) {
        return std::ranges::any_of(entrants, &Entrant::is_in);
    }
    const auto is_in_doubt = [&](const PairedCase& one) {
        return one.change && judge_change(*one.change, *threshold_percent) == Change::undecided;
    };
    return std::ranges::all_of(entrants, &Entrant::is_in) &&
           std::ranges::any_of(pair_cases(entrants.front().shown(), entrants.back().shown()), is_in_doubt);
}

// Every second round goes backwards, and the start moves on, so that no variant always follows the same one.
void run_round(Entrants& entrants, std::size_t round) {
    std::vector<Entrant*> order;
    for (Entrant& entrant : entrants) {
        order.push_back(&entrant);
    }
    std::ranges::rotate(order, order.begin() + static_cast<std::ptrdiff_t>(round / 2 % order.size()));
    if (round % 2 == 1) {
        std::ranges::reverse(order);
    }
    for (Entrant* entrant : order) {
        if (entrant->is_in() && !cancellation_requested()) {
            entrant->time_round();
        }
    }
}

// Returns a warning, or "".
std::string run_rounds(Entrants& entrants, const Rounds& rounds) {
    const auto deadline = std::chrono::steady_clock::now() + rounds.time_limit;
    for (std::size_t done = 0; !cancellation_requested() && std::ranges::any_of(entrants, &Entrant::is_in);) {
        log_progress(fmt::format("round {} of {}{}", done + 1, rounds.threshold_percent ? "at most " : "", rounds.max));
        run_round(entrants, done);
        if (++done == rounds.max || !wants_another_round(entrants, rounds.threshold_percent)) {
            break;
        }
        if (std::chrono::steady_clock::now() >= deadline) {
            return fmt::format("the time limit of {} s ended the rounds after {}", rounds.time_limit.count(), done);
        }
    }
    return {};
}

VariantResult beside(const Entrant& first, const Entrant& entrant) {
    VariantResult shown = entrant.shown();
    if (shown.time_ns && first.shown().time_ns) {
        const PairedChange change = paired_change(first.scores(), entrant.scores());
        shown.change = change;
        shown.is_within_noise = &entrant == &first || (change.low_percent.value_or(1) <= 0 && change.high_percent >= 0);
    }
    return shown;
}

}  // namespace

Result evaluate_variants(const Config& job, const EnterContender& enter) {
    const auto began = std::chrono::steady_clock::now();
    Entrants entrants = test_variants(job, enter);
    const auto tested = std::chrono::steady_clock::now();
    const std::string warning = run_rounds(entrants, job.rounds);
    std::ranges::for_each(entrants, &Entrant::finish);

    if (!job.rounds.threshold_percent) {
        entrants.sort([](const Entrant& one, const Entrant& other) {
            return one.shown().time_ns.value_or(HUGE_VAL) < other.shown().time_ns.value_or(HUGE_VAL);
        });
    }
    Result result = (job.rounds.threshold_percent ? entrants.back() : entrants.front()).result();
    for (const Entrant& entrant : entrants) {
        result.variants.push_back(beside(entrants.front(), entrant));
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
