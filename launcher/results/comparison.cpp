#include "launcher/results/comparison.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include <fmt/format.h>

#include "common/job/cases.hpp"
#include "common/job/judge.hpp"

namespace kernelpad {
namespace {

// Chance alone puts two means this many standard errors apart about once in 370 comparisons.
constexpr double k_noise_in_standard_errors = 3;

std::set<std::string> distinct(const Measurements& side, std::string Measurement::* member) {
    std::set<std::string> values;
    for (const Measurement& one : side.cases) {
        values.insert(one.*member);
    }
    values.erase("");
    return values;
}

// Names the cases of both sides. The task and the hardware are part of a name only if a side has several, so that a
// renamed task or another GPU can still be compared.
class CaseNaming {
public:
    CaseNaming(const Measurements& base, const Measurements& fresh) {
        for (const Measurements* side : {&base, &fresh}) {
            m_by_task = m_by_task || distinct(*side, &Measurement::task).size() > 1;
            std::map<std::pair<std::string, std::string>, std::string> hardware;
            for (const Measurement& one : side->cases) {
                // Hardware that only differs between tasks, as the CPUs of hosted runners do, does not count.
                m_by_hardware =
                    m_by_hardware ||
                    hardware.try_emplace({one.task, one.timing.spec}, one.hardware).first->second != one.hardware;
            }
        }
    }

    [[nodiscard]] std::string label(const Measurement& one) const { return prefix(one) + one.timing.spec; }

    [[nodiscard]] std::string job(const Measurement& one) const {
        return m_by_hardware ? one.task + " / " + one.hardware : one.task;
    }

    // If this is false, all cases of a side belong to one job.
    [[nodiscard]] bool tells_jobs_apart() const { return m_by_task || m_by_hardware; }

    [[nodiscard]] std::string key(const Measurement& one) const { return prefix(one) + case_key(one.timing.spec); }

private:
    [[nodiscard]] std::string prefix(const Measurement& one) const {
        return (m_by_task ? one.task + " / " : "") + (m_by_hardware ? one.hardware + " / " : "");
    }

    bool m_by_task = false;
    bool m_by_hardware = false;
};

using NewestCases = std::map<std::string, const Measurement*>;

NewestCases newest_cases(const Measurements& side, const CaseNaming& naming, std::vector<std::string>& warnings) {
    NewestCases newest;
    for (const Measurement& one : side.cases) {
        const Measurement*& kept = newest[naming.key(one)];
        kept = kept == nullptr || kept->timestamp <= one.timestamp ? &one : kept;
    }
    if (newest.size() < side.cases.size()) {
        warnings.push_back(fmt::format(
            "{} measures some cases more than once; the newest counts, so two tasks must not share a `name`",
            side.source));
    }
    return newest;
}

double standard_error(const CaseResult& timing) {
    const double error =
        timing.std_error.value_or(timing.std_dev.value_or(0) / std::sqrt(std::max(timing.runs.value_or(1), 1.0)));
    // A harness must not be able to hide a slow kernel behind an infinite error.
    return std::isfinite(error) ? error : 0;
}

ComparedCase compare_case(std::string label, const CaseResult& before, const CaseResult& after,
                          double threshold_percent) {
    ComparedCase one{std::move(label), *before.mean, *after.mean};
    // std::hypot would tie the packages to glibc 2.35.
    const double error = std::sqrt(std::pow(standard_error(before), 2) + std::pow(standard_error(after), 2));
    one.noise_percent = k_noise_in_standard_errors * error * 100 / one.before_ns;
    if (std::abs(one.change_percent()) > std::max(threshold_percent, one.noise_percent)) {
        one.change = one.after_ns > one.before_ns ? Change::slower : Change::faster;
    } else if (one.change_percent() > threshold_percent) {
        one.change = Change::undecided;
    }
    return one;
}

// A sweep's time is that of its best runs, and beside it any mean would look like a regression.
CaseResult comparable_timing(const Measurement& one, const Measurement& other) {
    CaseResult timing = one.timing;
    if (other.stage == k_rounds_stage && timing.best > 0) {
        timing.mean = std::min(*timing.best, *timing.mean);
    }
    return timing;
}

// A job that fails writes no records, so its absence is all that shows of it.
void find_missing_jobs(const NewestCases& before, const NewestCases& after, const CaseNaming& naming,
                       const std::vector<std::string>& removed, Comparison& comparison) {
    std::set<std::string> excused;
    const auto is_removed = [&](const std::string& name) { return std::ranges::count(removed, name) > 0; };
    for (const auto& [key, one] : before) {
        const std::string job = naming.job(*one);
        if (after.contains(key) || is_removed(job) || is_removed(one->task) || is_removed(one->hardware)) {
            excused.insert(job);
        }
    }
    for (const auto& [key, one] : before) {
        if (excused.insert(naming.job(*one)).second) {
            comparison.missing_jobs.push_back(naming.job(*one));
        }
    }
}

void warn_if_different(const Measurements& base, const Measurements& fresh, std::string Measurement::* member,
                       std::string_view what, std::vector<std::string>& warnings) {
    const std::set<std::string> before = distinct(base, member);
    const std::set<std::string> after = distinct(fresh, member);
    if (!before.empty() && !after.empty() && before != after) {
        warnings.push_back(
            fmt::format("the {} differs: {} before, {} after", what, fmt::join(before, ", "), fmt::join(after, ", ")));
    }
}

// Only cases that are compared count, since a folder of records may hold other tasks and machines too.
void warn_of_other_conditions(const NewestCases& before, const NewestCases& after, std::vector<std::string>& warnings) {
    constexpr std::size_t digits_shown = 12;
    std::set<std::string> differences;
    const auto differ = [](const std::string& one, const std::string& other) {
        return !one.empty() && !other.empty() && one != other;
    };
    for (const auto& [key, fresh] : after) {
        const auto twin = before.find(key);
        if (twin == before.end()) {
            continue;
        }
        const Measurement& base = *twin->second;
        if (differ(base.machine, fresh->machine)) {
            differences.insert(fmt::format("the machine differs: {} before, {} after; a change may be the machine's",
                                           base.machine, fresh->machine));
        }
        if (differ(base.task_sha256, fresh->task_sha256)) {
            differences.insert(fmt::format(
                "the task's digest differs for '{}': sha256 {} before, {} after; its files, cases or settings changed",
                fresh->task, base.task_sha256.substr(0, digits_shown), fresh->task_sha256.substr(0, digits_shown)));
        }
    }
    warnings.insert(warnings.end(), differences.begin(), differences.end());
}

void require_timings(const Measurements& side) {
    if (side.cases.empty()) {
        throw bad_input(fmt::format("{} holds no benchmark timings", side.source),
                        "give a result of mode benchmark or leaderboard, or what --records wrote");
    }
}

}  // namespace

std::size_t Comparison::count(Change change) const {
    return std::ranges::count(cases, change, &ComparedCase::change);
}

bool Comparison::passed() const {
    return !failure && missing_jobs.empty() && count(Change::slower) + count(Change::undecided) == 0;
}

ComparedCase Comparison::geometric_mean() const {
    const auto mean_of = [&](double ComparedCase::* member) {
        std::vector<double> times(cases.size());
        std::ranges::transform(cases, times.begin(), member);
        return kernelpad::geometric_mean(times);
    };
    return {.before_ns = mean_of(&ComparedCase::before_ns), .after_ns = mean_of(&ComparedCase::after_ns)};
}

Comparison compare(const Measurements& base, const Measurements& fresh, double threshold_percent,
                   const std::vector<std::string>& removed) {
    if (base.failure) {
        throw bad_input(fmt::format("{} is no baseline: its verdict is {}", base.source, name_of(*base.failure)));
    }
    require_timings(base);
    if (!fresh.failure) {
        require_timings(fresh);
    }

    Comparison comparison{.threshold_percent = threshold_percent, .warnings = base.warnings, .failure = fresh.failure};
    std::ranges::copy(fresh.warnings, std::back_inserter(comparison.warnings));
    const CaseNaming naming(base, fresh);
    const NewestCases before = newest_cases(base, naming, comparison.warnings);
    const NewestCases after = newest_cases(fresh, naming, comparison.warnings);
    for (const Measurement& one : fresh.cases) {
        const std::string key = naming.key(one);
        if (after.at(key) == &one && before.contains(key)) {
            const Measurement& twin = *before.at(key);
            comparison.cases.push_back(compare_case(naming.label(one), comparable_timing(twin, one),
                                                    comparable_timing(one, twin), threshold_percent));
        } else if (after.at(key) == &one) {
            comparison.new_cases.push_back(naming.label(one));
        }
    }
    for (const auto& [key, one] : before) {
        if (!after.contains(key)) {
            comparison.missing_cases.push_back(naming.label(*one));
        }
    }
    if (naming.tells_jobs_apart() && !fresh.is_one_result) {
        find_missing_jobs(before, after, naming, removed, comparison);
    }
    if (comparison.cases.empty() && !fresh.failure) {
        throw bad_input(fmt::format("{} and {} have no case in common", base.source, fresh.source),
                        fmt::format("one has '{}', the other '{}'", comparison.missing_cases.front(),
                                    comparison.new_cases.front()));
    }
    warn_if_different(base, fresh, &Measurement::hardware, "hardware", comparison.warnings);
    warn_if_different(base, fresh, &Measurement::task, "task", comparison.warnings);
    warn_if_different(base, fresh, &Measurement::stage, "stage that measured", comparison.warnings);
    warn_of_other_conditions(before, after, comparison.warnings);
    return comparison;
}

}  // namespace kernelpad
