#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/base/clock.hpp"

namespace kernelpad::service {

// Until other machines have given this many results, or this many agree, every score stands.
inline constexpr std::size_t k_fewest_results = 8;
// A run, or the median of a machine's last runs, is never off if it lies within this many standard deviations.
inline constexpr double k_tolerated_deviations = 2.3;
// This many of a machine's last runs tell how it is now.
inline constexpr std::size_t k_current_runs = 3;

// How one run differs from what is usual. Both numbers are positive if it was slower.
struct Deviation {
    WallTime at;
    // This is the logarithm of its time over the usual one.
    double log_ratio = 0;
    double standard_deviations = 0;
};

// Learns how long one piece of fixed work usually takes, and how much that varies.
//
// The machines vote on what is usual, and a busy one has no more say than any other. Those that agree with the winner
// give the usual time. Discarded runs vote too, so that a fleet which has changed as a whole is followed.
class SpeedBaseline {
public:
    // The runs must come in the order of their times.
    void add(const std::string& machine, WallTime at, double reference_ns, bool is_discarded);
    void remove_machine(const std::string& machine) { m_samples.erase(machine); }
    void remove_before(WallTime time);
    [[nodiscard]] bool is_empty() const { return m_samples.empty(); }

    // Returns the usual time over this one if the machine was clearly off, and otherwise nothing.
    [[nodiscard]] std::optional<double> speed_if_off(const std::string& machine, double reference_ns) const;
    // Returns the last runs of each machine that there is enough history to judge.
    [[nodiscard]] std::map<std::string, std::vector<Deviation>> current_deviations() const;

private:
    struct Sample {
        WallTime at;
        double log_time = 0;
        bool is_discarded = false;
    };
    struct Usual {
        double log_time = 0;
        double standard_deviation = 0;
        // These count the machines and the results that agree with it.
        std::size_t machines = 0;
        std::size_t results = 0;
    };
    struct Vote;

    // There must be a sample.
    [[nodiscard]] Usual find_usual() const;
    [[nodiscard]] std::vector<Vote> sorted_votes() const;
    [[nodiscard]] bool can_judge(const std::string& machine, const Usual& usual) const;

    // Each machine has at least one sample, and the oldest comes first.
    std::map<std::string, std::vector<Sample>> m_samples;
};

}  // namespace kernelpad::service
