#include "runner/eval/rounds.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "common/job/paired.hpp"
#include "runner/system/cancellation.hpp"
#include "runner/system/device_lease.hpp"
#include "runner/system/progress.hpp"

namespace kernelpad {
namespace {

bool wants_another_round(std::span<TimedJob* const> jobs, std::optional<double> threshold_percent) {
    if (!threshold_percent) {
        return std::ranges::any_of(jobs, &TimedJob::has_passed);
    }
    const auto is_in_doubt = [&](const PairedCase& one) {
        return one.change && judge_change(*one.change, *threshold_percent) == Change::undecided;
    };
    return std::ranges::all_of(jobs, &TimedJob::has_passed) &&
           std::ranges::any_of(pair_cases({.cases = jobs.front()->cases()}, {.cases = jobs.back()->cases()}),
                               is_in_doubt);
}

// Every second round goes backwards, and the start moves on, so that no job always follows the same one. Returns the
// time that went to waiting for the device, and to jobs which failed.
std::chrono::steady_clock::duration run_round(std::vector<TimedJob*> order, std::size_t round,
                                              std::chrono::milliseconds time_for_case) {
    std::ranges::rotate(order, order.begin() + static_cast<std::ptrdiff_t>(round / 2 % order.size()));
    if (round % 2 == 1) {
        std::ranges::reverse(order);
    }
    std::erase_if(order, [](const TimedJob* job) { return !job->has_passed(); });
    std::ranges::for_each(order, &TimedJob::get_ready);

    // With one lease for the whole round, no stage of a stranger comes between a job and its baseline.
    const auto waited_before = lease_wait_time();
    std::optional<DeviceLease> lease(std::in_place, order.front()->device(), DeviceUse::timed);
    auto lost = lease_wait_time() - waited_before;
    for (TimedJob* job : order) {
        if (cancellation_requested()) {
            break;
        }
        const auto began = std::chrono::steady_clock::now();
        job->time_round(time_for_case);
        if (!job->has_passed()) {
            log_progress(fmt::format("{} in round {}: {}", name_of(job->verdict()), round + 1, job->reason()));
            lost += std::chrono::steady_clock::now() - began;
        }
    }
    lease.reset();
    for (TimedJob* job : order) {
        if (!job->has_passed()) {
            job->release();
        }
    }
    return lost;
}

}  // namespace

std::string run_rounds(std::span<TimedJob* const> jobs, TimedJob* baseline, const Rounds& rounds,
                       std::chrono::milliseconds time_for_case) {
    std::vector<TimedJob*> all(jobs.begin(), jobs.end());
    if (baseline != nullptr) {
        all.push_back(baseline);
    }
    auto deadline = std::chrono::steady_clock::now() + rounds.time_limit;
    for (std::size_t done = 0; !cancellation_requested() && std::ranges::any_of(jobs, &TimedJob::has_passed);) {
        log_progress(fmt::format("round {} of {}{}", done + 1, rounds.threshold_percent ? "at most " : "", rounds.max));
        // A job that hangs must not cost the others their rounds.
        deadline += run_round(all, done, time_for_case);
        if (++done == rounds.max || !wants_another_round(jobs, rounds.threshold_percent)) {
            break;
        }
        if (std::chrono::steady_clock::now() >= deadline) {
            return fmt::format("the time limit of {} s ended the rounds after {}", rounds.time_limit.count(), done);
        }
    }
    return {};
}

}  // namespace kernelpad
