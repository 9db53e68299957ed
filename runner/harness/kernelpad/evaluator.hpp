#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>

#include "case.hpp"
#include "compare.hpp"
#include "device.hpp"
#include "random.hpp"
#include "statistics.hpp"
#include "timeline.hpp"

namespace kernelpad::harness {

// What a task provides. An object holds one input and the room for its output.
template <typename T>
concept Problem = std::constructible_from<T, const Case&, Random&> && requires(T problem) {
    // Calls the submission, and does nothing else: this is what is timed.
    problem.run();
    // Compares the output of one run() with the reference.
    { problem.check() } -> std::convertible_to<Mismatch>;
};

struct Options {
    StoppingRule stop{};
    // Untimed runs raise the device's clocks for this long. One checked run always comes before them.
    std::chrono::milliseconds warm_up{50};
    bool flush_cache = true;
    // How many runs a profiler sees.
    std::size_t profiled_runs = 5;
};

// This exception fails one case. The next case may still run.
class CaseFailure : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

namespace detail {

// A case's inputs are the forks of this, numbered from 0.
[[nodiscard]] inline Random random_for(const Case& parameters, std::uint64_t job_seed) {
    return Random(job_seed).fork(parameters.has("seed") ? static_cast<std::uint64_t>(parameters.integer("seed")) : 0);
}

}  // namespace detail

// Takes one case through one mode. Each mode throws CaseFailure if the submission is wrong.
template <Problem P>
class Evaluator {
public:
    Evaluator(const Case& parameters, std::uint64_t job_seed, const Options& options, Timeline& timeline)
        : m_case(parameters),
          m_options(options),
          m_timeline(timeline),
          m_random(detail::random_for(parameters, job_seed)) {}

    void test() {
        generate();
        marked_run();
        check();
    }

    // Runs the task's own code and not the kernel. The output is unwritten, so the check's answer means nothing.
    void run_task_only() {
        generate();
        static_cast<void>(m_problem->check());
    }

    // Makes the device wait this long in each timed run, so that the runner can see whether the times are true.
    void delay_each_run(std::chrono::nanoseconds delay) { m_delay = delay; }

    // Times the delay without a kernel.
    [[nodiscard]] Samples time_delay() {
        m_stopwatch.choose_method([this] { return run(); });
        return measure([] {}, [] {});
    }

    // Times many runs on one input, and checks only the first.
    [[nodiscard]] Samples benchmark() {
        warm_up();
        return measure([] {}, [] {});
    }

    // No timed run sees an input twice, and each is checked, so remembering an answer gains nothing.
    [[nodiscard]] Samples rank() {
        warm_up();
        return measure([this] { generate(); }, [this] { check(); });
    }

    // The cache is not flushed, since a flush would show in the profile as if it were the submission's work.
    void profile(std::size_t runs) {
        first_run();
        for (std::size_t i = 0; i < runs; ++i) {
            marked_run();
        }
    }

    // Returns "device" or "host", whichever took the times.
    [[nodiscard]] const char* timer() const { return m_stopwatch.method(); }

private:
    using Clock = std::chrono::steady_clock;

    void generate() {
        const Timeline::Span span(m_timeline, "generate input");
        // Two inputs may not fit in memory together.
        m_problem.reset();
        Random random = m_random.fork(m_inputs++);
        m_problem = std::make_unique<P>(m_case, random);
    }

    void check() {
        const Timeline::Span span(m_timeline, "check");
        if (const Mismatch overrun = detail::find_overrun()) {
            throw CaseFailure(*overrun);
        }
        if (const Mismatch mismatch = m_problem->check()) {
            throw CaseFailure(*mismatch);
        }
    }

    double run() {
        m_stopwatch.start();
        if (m_delay.count() > 0) {
            device::call_on_stream(
                [](void* self) { std::this_thread::sleep_for(static_cast<Evaluator*>(self)->m_delay); }, this);
        }
        try {
            if (m_problem) {
                m_problem->run();
            }
        } catch (const Fatal&) {
            throw;
        } catch (const std::exception& error) {
            throw CaseFailure(std::string("the kernel threw an exception: ") + error.what());
        } catch (...) {
            throw CaseFailure("the kernel threw an exception");
        }
        return m_stopwatch.stop();
    }

    // Profilers select kernels by this name.
    double marked_run() {
        const Timeline::Span span(m_timeline, "custom_kernel");
        return run();
    }

    // This run is not timed, because it pays for lazy loading and the like.
    void first_run() {
        generate();
        {
            const Timeline::Span span(m_timeline, "warm-up");
            run();
        }
        check();
    }

    void warm_up() {
        first_run();
        const Timeline::Span span(m_timeline, "warm-up");
        for (const Clock::time_point end = Clock::now() + m_options.warm_up; Clock::now() < end;) {
            run();
        }
        m_stopwatch.choose_method([this] { return run(); });
    }

    template <typename Before, typename After>
    Samples measure(const Before& before, const After& after) {
        Buffer<std::byte> cache(m_options.flush_cache ? device::cache_flush_bytes() : 0);
        Samples samples;
        std::size_t unfair = 0;
        for (const Clock::time_point start = Clock::now(); !m_options.stop.is_done(samples, Clock::now() - start);) {
            before();
            cache.fill_bytes(0);
            const double time = marked_run();
            after();
            if (m_stopwatch.was_fair()) {
                samples.add(time);
            } else if (++unfair > 2 + samples.runs() / 10) {
                // A busy host would not spoil this many runs, so the kernel does not suit the device's timer.
                m_stopwatch.use_host();
                samples = {};
            }
        }
        return samples;
    }

    const Case& m_case;
    const Options& m_options;
    Timeline& m_timeline;
    Random m_random;
    std::uint64_t m_inputs = 0;
    std::chrono::nanoseconds m_delay{};
    device::Stopwatch m_stopwatch;
    std::unique_ptr<P> m_problem;
};

}  // namespace kernelpad::harness
