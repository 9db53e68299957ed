#include "launcher/service/machines/speed_baseline.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>

#include "common/job/paired.hpp"

namespace kernelpad::service {
namespace {

constexpr std::size_t k_kept_runs = 20;
// Pods may each have a new name. Only the last ones count, so that the baseline can follow a change.
constexpr std::size_t k_kept_machines = 64;
// A machine votes for the median of this many runs.
constexpr std::size_t k_voting_runs = 8;
// A discarded run weighs a little less. So a machine that is off cannot outvote one that has been giving scores, but
// two can.
constexpr double k_discarded_weight = 0.8;
// Of two machines with equal votes, the one that has given more scores wins.
constexpr double k_weight_of_a_score = 1e-3;
// With fewer machines, a difference between them cannot be told from a fault of one.
constexpr std::size_t k_fewest_machines_for_spread = 5;

// Times are taken to vary by this much, until they are seen to vary more.
constexpr double k_least_noise = 0.01;
// These three are in standard deviations.
constexpr double k_outlier = 3;
constexpr double k_widest_limit = 3.3;
constexpr double k_limit_while_off = 1.5;

// Takes distances from a centre. A few that are large change nothing, and neither does the chance of a small sample.
double robust_noise(std::vector<double> distances) {
    if (distances.empty()) {
        return k_least_noise;
    }
    constexpr double deviations_per_median = 1.4826;
    std::ranges::sort(distances);
    const double rough = std::max(k_least_noise, deviations_per_median * distances[(distances.size() - 1) / 2]);
    std::erase_if(distances, [&](double distance) { return distance > k_outlier * rough; });
    double squares = 0;
    for (const double distance : distances) {
        squares += distance * distance;
    }
    const auto count = static_cast<double>(distances.size());
    const double noise = std::sqrt(squares / count);
    const double doubt = 1 / std::sqrt(count);
    return noise <= k_least_noise * (1 + (2 * doubt)) ? k_least_noise : noise * (1 + doubt);
}

template <typename Sample>
std::span<const Sample> last_samples(const std::vector<Sample>& samples, std::size_t most) {
    return std::span(samples).last(std::min(most, samples.size()));
}

template <typename Sample>
double median_of_last(const std::vector<Sample>& samples, std::size_t most) {
    std::vector<double> times;
    for (const Sample& sample : last_samples(samples, most)) {
        times.push_back(sample.log_time);
    }
    return median_of(std::move(times));
}

// A stranger is held to the narrowest limit, which catches a slow machine at its first job. Chance alone passes that
// limit now and then, so it widens with each score that the machine has given, and in a large fleet that agrees.
double limit_after(std::size_t scores, std::size_t agreeing_machines) {
    constexpr std::size_t machines_worth_a_score = 10;
    constexpr double growth = 0.4;
    const std::size_t trust = scores + (agreeing_machines / machines_worth_a_score);
    return std::min(k_widest_limit, k_tolerated_deviations + (growth * std::log1p(static_cast<double>(trust))));
}

}  // namespace

struct SpeedBaseline::Vote {
    double log_time = 0;
    double weight = 0;
    // These are the times of the runs that were not discarded.
    std::vector<double> scored;
    const std::vector<Sample>* samples = nullptr;
};

void SpeedBaseline::add(const std::string& machine, WallTime at, double reference_ns, bool is_discarded) {
    std::vector<Sample>& samples = m_samples[machine];
    samples.push_back({.at = at, .log_time = std::log(reference_ns), .is_discarded = is_discarded});
    if (samples.size() > k_kept_runs) {
        samples.erase(samples.begin());
    }
    if (m_samples.size() > k_kept_machines) {
        m_samples.erase(
            std::ranges::min_element(m_samples, {}, [](const auto& entry) { return entry.second.back().at; }));
    }
}

void SpeedBaseline::remove_before(WallTime time) {
    for (auto& [machine, samples] : m_samples) {
        std::erase_if(samples, [time](const Sample& sample) { return sample.at < time; });
    }
    std::erase_if(m_samples, [](const auto& entry) { return entry.second.empty(); });
}

std::optional<double> SpeedBaseline::speed_if_off(const std::string& machine, double reference_ns) const {
    if (is_empty()) {
        return std::nullopt;
    }
    const Usual usual = find_usual();
    if (!can_judge(machine, usual)) {
        return std::nullopt;
    }
    const auto deviations = [&](double log_time) { return (log_time - usual.log_time) / usual.standard_deviation; };
    const double now = deviations(std::log(reference_ns));
    double limit = limit_after(0, usual.machines);
    if (const auto own = m_samples.find(machine); own != m_samples.end()) {
        // A machine that is off must not give a score whenever the noise happens to favour it.
        const double before = deviations(median_of_last(own->second, k_current_runs));
        const bool was_off_that_way = std::abs(before) > k_tolerated_deviations && before * now > 0;
        const std::size_t scores = std::ranges::count(own->second, false, &Sample::is_discarded);
        limit = was_off_that_way ? k_limit_while_off : limit_after(scores, usual.machines);
    }
    return std::abs(now) > limit ? std::optional(std::exp(usual.log_time) / reference_ns) : std::nullopt;
}

std::map<std::string, std::vector<Deviation>> SpeedBaseline::current_deviations() const {
    std::map<std::string, std::vector<Deviation>> found;
    if (is_empty()) {
        return found;
    }
    const Usual usual = find_usual();
    for (const auto& [machine, samples] : m_samples) {
        if (can_judge(machine, usual)) {
            for (const Sample& sample : last_samples(samples, k_current_runs)) {
                const double log_ratio = sample.log_time - usual.log_time;
                found[machine].push_back({sample.at, log_ratio, log_ratio / usual.standard_deviation});
            }
        }
    }
    return found;
}

std::vector<SpeedBaseline::Vote> SpeedBaseline::sorted_votes() const {
    std::vector<Vote> votes;
    for (const auto& [machine, samples] : m_samples) {
        Vote vote{.log_time = median_of_last(samples, k_voting_runs), .samples = &samples};
        for (const Sample& sample : samples) {
            if (!sample.is_discarded) {
                vote.scored.push_back(sample.log_time);
                vote.weight += k_weight_of_a_score;
            }
        }
        for (const Sample& sample : last_samples(samples, k_current_runs)) {
            vote.weight += sample.is_discarded ? k_discarded_weight : 1;
        }
        votes.push_back(std::move(vote));
    }
    std::ranges::sort(votes, {}, &Vote::log_time);
    return votes;
}

SpeedBaseline::Usual SpeedBaseline::find_usual() const {
    const std::vector<Vote> votes = sorted_votes();
    double half = 0;
    for (const Vote& vote : votes) {
        half += vote.weight / 2;
    }
    const double winner = std::ranges::find_if(votes, [&half](const Vote& vote) {
                              half -= vote.weight;
                              return half <= 0;
                          })->log_time;

    // Only runs that gave a score tell the noise, so that a machine whose speed jumps about cannot widen the limits.
    std::vector<double> between_runs;
    std::vector<double> between_machines;
    for (const Vote& vote : votes) {
        for (std::size_t i = 1; i < vote.scored.size(); ++i) {
            between_runs.push_back(std::abs(vote.scored[i] - vote.scored[i - 1]) / std::numbers::sqrt2);
        }
        if (!vote.scored.empty()) {
            between_machines.push_back(std::abs(vote.log_time - winner));
        }
    }
    const bool has_spread = between_machines.size() >= k_fewest_machines_for_spread;
    Usual usual{
        .log_time = winner,
        .standard_deviation = std::max(robust_noise(between_runs), has_spread ? robust_noise(between_machines) : 0)};

    const auto agrees = [&](double log_time) {
        return std::abs(log_time - winner) <= k_outlier * usual.standard_deviation;
    };
    double offsets = 0;
    for (const Vote& vote : votes) {
        usual.machines += agrees(vote.log_time) ? 1 : 0;
        for (const Sample& sample : *vote.samples) {
            // The luckiest runs of a machine that is off would pull the mean its way.
            if (agrees(sample.log_time) && (agrees(vote.log_time) || !sample.is_discarded)) {
                offsets += sample.log_time - winner;
                ++usual.results;
            }
        }
    }
    usual.log_time += offsets / static_cast<double>(std::max<std::size_t>(usual.results, 1));
    return usual;
}

bool SpeedBaseline::can_judge(const std::string& machine, const Usual& usual) const {
    std::size_t of_others = 0;
    // Discarded runs push a machine's earlier results out, which must not set it free.
    bool was_judged = false;
    for (const auto& [name, samples] : m_samples) {
        of_others += name != machine ? samples.size() : 0;
        was_judged = was_judged || std::ranges::any_of(samples, &Sample::is_discarded);
    }
    return of_others > 0 && (was_judged || std::max(of_others, usual.results) >= k_fewest_results);
}

}  // namespace kernelpad::service
