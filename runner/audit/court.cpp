#include "runner/audit/court.hpp"

#include <chrono>
#include <ctime>
#include <future>

#include "runner/system/host.hpp"

namespace kernelpad {
namespace {

// Several of the scheduler's turns.
constexpr std::chrono::milliseconds k_crowding_trial{25};

// The share of a CPU that this thread gets when it wants a whole one.
double share_of_cpu() {
    const auto used = [] {
        timespec time{};
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
        return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
    };
    const auto began = std::chrono::steady_clock::now();
    for (const auto end = used() + k_crowding_trial; used() < end;) {
    }
    return std::chrono::duration<double>(k_crowding_trial) / (std::chrono::steady_clock::now() - began);
}

}  // namespace

double Court::crowding() const {
    std::vector<std::future<double>> threads(usable_cpus());
    for (std::future<double>& thread : threads) {
        thread = std::async(std::launch::async, share_of_cpu);
    }
    // A parallel kernel waits for its slowest thread.
    double least = 1;
    for (std::future<double>& thread : threads) {
        least = std::min(least, thread.get());
    }
    return 1 / least;
}

}  // namespace kernelpad
