#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runner/sandbox/stage_runner.hpp"
#include "runner/system/job_device.hpp"

namespace kernelpad {

// A job that stays built after its stages, so that more can be run.
class BuiltJob {
public:
    virtual ~BuiltJob() = default;

    // Call this once, first. It may be called on another thread than the rest. What goes wrong shows in run()'s result.
    virtual void build() = 0;
    // Runs the job's own stages. Call it once, and call the functions below only if the job passed.
    [[nodiscard]] virtual Result run() = 0;
    [[nodiscard]] virtual JobDevice& device() = 0;
    // Does beforehand what the next stage would have to wait for.
    virtual void get_ready() = 0;
    [[nodiscard]] virtual EvalResult run_more(const Stage& stage, const Instrumentation& instrumentation) = 0;
    // Ends the process that the job keeps for a quick start.
    virtual void save_memory() = 0;
};

// The config must outlive the job. Jobs with the same key share a fork server; see JobHost.
using MakeJob = std::function<std::unique_ptr<BuiltJob>(const Config&, const std::optional<std::string>& sharing_key)>;

// A variant, a batch's candidate or a baseline: it is built and tested, and then collects the times of its rounds.
class TimedJob {
public:
    // What runs before the rounds.
    enum class Stages { tests, all };

    TimedJob(Config config, Stages stages, const MakeJob& make_job, const std::optional<std::string>& sharing_key);
    TimedJob(const TimedJob&) = delete;
    TimedJob& operator=(const TimedJob&) = delete;

    void build() { m_job->build(); }
    void run_stages();
    void save_memory() { m_job->save_memory(); }
    void get_ready() { m_job->get_ready(); }
    [[nodiscard]] JobDevice& device() { return m_job->device(); }
    void time_round(std::chrono::milliseconds time_for_case);
    // Removes its files and its processes. Its results stay.
    void release() { m_job.reset(); }

    // Whether its stages and all its rounds so far have passed.
    [[nodiscard]] bool has_passed() const { return verdict() == Verdict::passed; }
    [[nodiscard]] Verdict verdict() const { return m_last_round ? m_last_round->verdict : m_result.verdict; }
    [[nodiscard]] std::string reason() const;
    [[nodiscard]] const Config& config() const { return m_config; }
    // This is the result of its own stages.
    [[nodiscard]] const Result& result() const { return m_result; }
    // This is the round that failed, or else the last one with the harness's lines of the median one.
    [[nodiscard]] std::optional<EvalResult> typical_round() const;
    // Each case has a time for each round.
    [[nodiscard]] const std::vector<TimedCase>& cases() const { return m_cases; }
    // Each round has its cases' times combined by ranking_by.
    [[nodiscard]] const std::vector<double>& scores() const { return m_scores; }
    // The median score, if it has passed.
    [[nodiscard]] std::optional<double> time_ns() const;

private:
    void add_times(const EvalResult& round);

    Config m_config;
    Mode m_mode;
    Stage m_stage;
    std::unique_ptr<BuiltJob> m_job;
    Result m_result;
    std::optional<EvalResult> m_last_round;
    std::vector<TimedCase> m_cases;
    std::vector<double> m_scores;
    std::vector<ResultLines> m_lines;
};

// Keeps one job's output from making a result of many too large to read.
void drop_long_lines(EvalResult& run);

}  // namespace kernelpad
