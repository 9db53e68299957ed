#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <vector>

namespace kernelpad::harness {

// The times of one benchmark, in nanoseconds. Every figure is 0 until there are enough runs to define it.
class Samples {
public:
    // Welford's update: a sum of squares would lose a small spread around a large mean.
    void add(double time) {
        m_times.push_back(time);
        const double step = time - m_mean;
        m_mean += step / static_cast<double>(runs());
        m_squared_distance += step * (time - m_mean);
    }

    [[nodiscard]] std::size_t runs() const { return m_times.size(); }
    [[nodiscard]] double mean() const { return m_mean; }

    [[nodiscard]] double deviation() const {
        return runs() < 2 ? 0 : std::sqrt(m_squared_distance / static_cast<double>(runs() - 1));
    }

    // The standard error of the mean.
    [[nodiscard]] double error() const { return runs() < 2 ? 0 : deviation() / std::sqrt(static_cast<double>(runs())); }

    [[nodiscard]] double best() const { return runs() == 0 ? 0 : *std::min_element(m_times.begin(), m_times.end()); }
    [[nodiscard]] double worst() const { return runs() == 0 ? 0 : *std::max_element(m_times.begin(), m_times.end()); }

    [[nodiscard]] double median() const {
        std::vector<double> sorted = m_times;
        std::sort(sorted.begin(), sorted.end());
        return runs() == 0 ? 0 : (sorted[(runs() - 1) / 2] + sorted[runs() / 2]) / 2;
    }

private:
    std::vector<double> m_times;
    double m_mean = 0;
    double m_squared_distance = 0;
};

struct StoppingRule {
    // Timing stops once the standard error is this fraction of the mean.
    double relative_error = 0.002;
    // That rule needs at least this many runs, since a few can agree by chance.
    std::size_t min_runs = 20;
    std::size_t max_runs = 2000;
    // One case may take this long on the wall clock, which includes generating inputs and checking outputs.
    std::chrono::milliseconds time_budget{3000};

    [[nodiscard]] bool is_done(const Samples& samples, std::chrono::nanoseconds elapsed) const {
        // However slow the kernel, a time is never reported without its spread.
        constexpr std::size_t fewest_runs = 3;
        if (samples.runs() < fewest_runs) {
            return false;
        }
        if (samples.runs() >= max_runs || elapsed >= time_budget) {
            return true;
        }
        return samples.runs() >= min_runs && samples.error() <= relative_error * samples.mean();
    }
};

}  // namespace kernelpad::harness
