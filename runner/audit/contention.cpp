#include "runner/audit/contention.hpp"

#include <algorithm>
#include <chrono>
#include <ctime>
#include <future>
#include <random>
#include <vector>

namespace kernelpad {
namespace {

// This spans several time slices of the scheduler.
constexpr std::chrono::milliseconds k_contention_trial{25};
constexpr int k_steps_in_piece = 5000;

// Returns the time for a fixed piece of work. A share of the CPU would miss what only a virtual machine's host knows
// of, such as a neighbour on the same core.
double time_for_work(const Cpus& cpus) {
    set_affinity(0, cpus);
    const auto used = [] {
        timespec time{};
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
        return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
    };
    const auto began = std::chrono::steady_clock::now();
    std::mt19937_64 work(std::random_device{}());
    volatile std::uint64_t sink = 0;
    double pieces = 0;
    for (const auto end = used() + k_contention_trial; used() < end; ++pieces) {
        for (int step = 0; step < k_steps_in_piece; ++step) {
            sink = sink + work();
        }
    }
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count() / pieces;
}

}  // namespace

double measure_contention(const Cpus& cpus) {
    const Cpus tried = cpus.empty() ? affinity_of() : cpus;
    std::vector<std::future<double>> threads(std::max<std::size_t>(tried.size(), 1));
    for (std::future<double>& thread : threads) {
        thread = std::async(std::launch::async, time_for_work, tried);
    }
    // A parallel kernel waits for its slowest thread.
    double slowest = 0;
    for (std::future<double>& thread : threads) {
        slowest = std::max(slowest, thread.get());
    }
    return slowest;
}

}  // namespace kernelpad
