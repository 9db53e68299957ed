#include "launcher/batch/batch_report.hpp"

#include <fmt/core.h>

#include "common/job/paired.hpp"

namespace kernelpad {

BatchTally tally_of(std::span<const std::optional<CandidateResult>> results) {
    BatchTally tally;
    for (const std::optional<CandidateResult>& result : results) {
        if (!result) {
            continue;
        }
        ++tally.candidates;
        ++tally.verdicts[result->verdict];
        if (result->verdict != Verdict::passed) {
            continue;
        }
        ++tally.right;
        const std::optional<Speedup>& speedup = result->speedup;
        tally.right_without_speedup += speedup ? 0 : 1;
        if (speedup && speedup->low.value_or(speedup->value) > 1) {
            tally.faster_without_bounds += speedup->low ? 0 : 1;
            for (std::size_t index = 0; index < k_speedup_thresholds.size(); ++index) {
                tally.faster.at(index) += speedup->value > k_speedup_thresholds.at(index) ? 1 : 0;
            }
        }
    }
    return tally;
}

Document batch_report(const BatchTally& tally, const std::string& file) {
    Table table{.columns = {{"outcome"}, {"candidates", Table::Align::right}, {"share", Table::Align::right}}};
    const auto add_row = [&](std::string_view outcome, std::size_t count) {
        const double percent = 100.0 * static_cast<double>(count) / static_cast<double>(tally.candidates);
        table.rows.push_back({std::string(outcome), std::to_string(count), fmt::format("{:.0f}%", percent)});
    };
    add_row("right", tally.right);
    for (std::size_t index = 0; index < k_speedup_thresholds.size(); ++index) {
        add_row(fmt::format("right and faster than {:g}x", k_speedup_thresholds.at(index)), tally.faster.at(index));
    }
    for (const auto& [verdict, count] : tally.verdicts) {
        if (verdict != Verdict::passed) {
            add_row(name_of(verdict), count);
        }
    }

    Document report;
    report.heading(fmt::format("Batch: {} of {} right", tally.right, count_of_candidates(tally.candidates)));
    report.table(std::move(table));
    if (tally.right_without_speedup > 0) {
        report.line(fmt::format("There is no speed-up for {} of the right ones, which had no working baseline.",
                                tally.right_without_speedup));
    }
    if (tally.faster_without_bounds > 0) {
        report.line(fmt::format("With fewer than {} rounds there are no bounds, so {} of the faster ones may be ties.",
                                k_fewest_deciding_rounds, tally.faster_without_bounds));
    }
    report.detail("results", file);
    return report;
}

json::object to_json(const BatchTally& tally) {
    json::object faster;
    for (std::size_t index = 0; index < k_speedup_thresholds.size(); ++index) {
        faster[fmt::format("{:g}", k_speedup_thresholds.at(index))] = tally.faster.at(index);
    }
    json::object verdicts;
    for (const auto& [verdict, count] : tally.verdicts) {
        verdicts[name_of(verdict)] = count;
    }
    return {{"candidates", tally.candidates}, {"right", tally.right}, {"faster_than", faster}, {"verdicts", verdicts}};
}

std::string progress_bar(std::size_t done, std::size_t total) {
    constexpr std::size_t width = 20;
    return fmt::format("[{:.<{}}] {} of {}", std::string(width * done / total, '#'), width, done, total);
}

std::string count_of_candidates(std::size_t count) {
    return fmt::format("{} candidate{}", count, count == 1 ? "" : "s");
}

}  // namespace kernelpad
