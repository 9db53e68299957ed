#pragma once

// The harness of a native task, for CPU, CUDA and HIP alike. docs/tasks.md shows its use.
//
//     int main(int argc, char** argv) { return kernelpad::harness::evaluate<Softmax>(argc, argv); }

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <malloc.h>

#include "audit.hpp"
#include "evaluator.hpp"
#include "protocol.hpp"

// Only a job that checks its task spends the time to compile this.
#ifdef KERNELPAD_CHECKS_TASK
#include "trials.hpp"
#endif

namespace kernelpad::harness {
namespace detail {

enum class Mode { test, benchmark, leaderboard, profile };

[[nodiscard]] inline Mode parse_mode(std::string_view name) {
    if (name == "test") {
        return Mode::test;
    }
    if (name == "benchmark") {
        return Mode::benchmark;
    }
    if (name == "leaderboard") {
        return Mode::leaderboard;
    }
    if (name == "profile") {
        return Mode::profile;
    }
    throw Fatal(Exit::bad_usage, "usage: eval test|benchmark|leaderboard|profile CASES_FILE");
}

[[nodiscard]] inline std::uint64_t take_job_seed() {
    const std::optional<std::int64_t> seed = from_text<std::int64_t>(take_variable("POPCORN_SEED").value_or("0"));
    if (!seed) {
        throw Fatal(Exit::bad_usage, "POPCORN_SEED is not an integer");
    }
    return static_cast<std::uint64_t>(*seed);
}

// A sweep or a gate shortens the timing, because many short rounds compare variants better than a few long ones.
[[nodiscard]] inline Options fitted_to_round(Options options) {
    if (const auto limit = from_text<std::int64_t>(take_variable("KERNELPAD_ROUND_MS").value_or(""))) {
        options.stop.time_budget = std::min(options.stop.time_budget, std::chrono::milliseconds(*limit));
    }
    return options;
}

// The audit may ask for a known delay in each run. The last word of its variable is the nanoseconds.
[[nodiscard]] inline std::optional<std::chrono::nanoseconds> take_delay() {
    const std::string words = take_variable("KERNELPAD_DELAY").value_or("");
    const auto nanoseconds = from_text<std::int64_t>(words.substr(words.rfind(' ') + 1));
    return nanoseconds ? std::optional(std::chrono::nanoseconds(*nanoseconds)) : std::nullopt;
}

// By default glibc gives freed memory back to the system at moments that depend on the whole history of the heap. A
// kernel that allocates would then pay for fresh pages in one process and not in the next.
inline void keep_freed_memory() {
#ifdef __GLIBC__
    ::mallopt(M_MMAP_MAX, 0);
    ::mallopt(M_TRIM_THRESHOLD, -1);
#endif
}

// One start of the harness, which runs every case in one mode.
template <Problem P>
class Stage {
public:
    Stage(Mode mode, const Options& options) : m_mode(mode), m_options(fitted_to_round(options)) {}

    [[nodiscard]] Exit run(const std::vector<Case>& cases) {
        const std::string kind = m_mode == Mode::test ? "test" : "benchmark";
        m_results.write(kind + "-count", to_text(cases.size()));
        bool passed = true;
        // A ranking is void after one failure. In the other modes the submitter wants to see them all.
        for (std::size_t i = 0; i < cases.size() && (passed || m_mode != Mode::leaderboard); ++i) {
            passed = run_case(cases[i], kind + "." + to_text(i)) && passed;
        }
        m_results.write("check", passed ? "pass" : "fail");
        return passed ? Exit::passed : Exit::wrong_results;
    }

private:
    bool run_case(const Case& parameters, const std::string& key) {
        m_results.write(key + ".spec", parameters.spec());
        try {
            evaluate_case(parameters, key);
        } catch (const CaseFailure& failure) {
            write_failure(key, failure);
            return false;
        } catch (const Fatal& error) {
            write_failure(key, error);
            throw;
        } catch (const std::exception& error) {
            write_failure(key, error);
            throw Fatal(Exit::task_failed,
                        "the task's own code failed in case '" + parameters.spec() + "': " + error.what());
        }
        m_results.write(key + ".status", "pass");
        return true;
    }

    void evaluate_case(const Case& parameters, const std::string& key) {
        Evaluator<P> evaluator(parameters, m_seed, m_options, m_timeline);
        evaluator.delay_each_run(m_delay.value_or(std::chrono::nanoseconds(0)));
        if (m_is_task_only && m_delay) {
            write_times(key, evaluator.time_delay(), evaluator);
            return;
        }
        if (m_is_task_only) {
            evaluator.run_task_only();
            return;
        }
        switch (m_mode) {
        case Mode::test:
            evaluator.test();
            break;
        case Mode::benchmark:
            write_times(key, evaluator.benchmark(), evaluator);
            break;
        case Mode::leaderboard:
            write_times(key, evaluator.rank(), evaluator);
            break;
        case Mode::profile:
            // Nsight Compute replays each kernel dozens of times by itself.
            evaluator.profile(m_is_replayed ? 1 : m_options.profiled_runs);
            break;
        }
    }

    void write_failure(const std::string& key, const std::exception& error) const {
        m_results.write(key + ".status", "fail");
        m_results.write(key + ".error", error.what());
    }

    void write_times(const std::string& key, const Samples& samples, const Evaluator<P>& evaluator) const {
        m_results.write(key + ".runs", to_text(samples.runs()));
        m_results.write(key + ".mean", to_text(samples.mean()));
        m_results.write(key + ".median", to_text(samples.median()));
        m_results.write(key + ".std", to_text(samples.deviation()));
        m_results.write(key + ".err", to_text(samples.error()));
        m_results.write(key + ".best", to_text(samples.best()));
        m_results.write(key + ".worst", to_text(samples.worst()));
        m_results.write(key + ".timer", evaluator.timer());
    }

    Mode m_mode;
    Options m_options;
    ResultPipe m_results;
    Timeline m_timeline;
    std::uint64_t m_seed = take_job_seed();
    bool m_is_replayed = take_variable("POPCORN_NCU") == "1";
    // After a crash, the runner sets this to learn whether the task fails without the submission.
    bool m_is_task_only = take_variable("KERNELPAD_TASK_ONLY") == "1";
    std::optional<std::chrono::nanoseconds> m_delay = take_delay();
};

}  // namespace detail

// A task's main() calls this and returns its exit code.
template <Problem P>
[[nodiscard]] int evaluate(int argc, char** argv, const Options& options = {}) {
    detail::keep_freed_memory();
    // Output is flushed by lines, so that a crash or a time-out loses nothing that the submission printed.
    std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);
    try {
        if (argc == 3 && detail::take_audit_role<P>(argv[1], argv[2], options.flush_cache)) {
            return 0;
        }
#ifdef KERNELPAD_CHECKS_TASK
        if (argc == 3 && std::string_view(argv[1]) == "trials") {
            detail::try_check<P>(argv[2]);
            return 0;
        }
#endif
        detail::Stage<P> stage(detail::parse_mode(argc == 3 ? argv[1] : ""), options);
        return static_cast<int>(stage.run(read_cases(argv[2])));
    } catch (const Fatal& error) {
        std::fprintf(stderr, "%s\n", error.what());
        return static_cast<int>(error.exit());
    } catch (const std::exception& error) {
        std::fprintf(stderr, "the task's own code failed: %s\n", error.what());
        return static_cast<int>(Exit::task_failed);
    }
}

}  // namespace kernelpad::harness
