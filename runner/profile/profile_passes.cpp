#include "runner/profile/profile_passes.hpp"

#include <fmt/format.h>

#include "runner/profile/profilers.hpp"

namespace kernelpad {
namespace {

constexpr auto k_harness_timeline_file = "timeline.txt";
constexpr int k_exit_bad_usage = 2;

Runtime kernel_runtime(const ProfileContext& context) {
    const bool stays_on_cpu =
        row_of(context.config.lang).runtime == Runtime::cpu || context.config.runtime == Runtime::cpu;
    return stays_on_cpu ? Runtime::cpu : context.runtime;
}

class PassSequence {
public:
    PassSequence(const ProfileContext& context, const Stage& stage, StageRunner& runner, JobTimeline& timeline,
                 ProfileOutput& output)
        : m_context(context), m_stage(stage), m_runner(runner), m_timeline(timeline), m_output(output) {}

    PassResults run() {
        if (m_context.config.profile.profiler == Profiler::automatic) {
            run_suitable();
        } else {
            attempt(m_context.config.profile.profiler);
        }
        if (!has_passed() && !m_ran_unprofiled) {
            attempt(Profiler::timeline);
        }
        // If the harness fails by itself, that is why the profilers saw nothing.
        if (has_passed()) {
            for (const Error& error : m_empty_captures) {
                m_output.warn(error.what(), error.hint());
            }
        } else if (m_result->run && m_result->run->exit_code == k_exit_bad_usage) {
            m_output.warn("the harness seems to have no profile mode",
                          "it must accept `profile` as its first argument");
        }
        return {*std::move(m_result), std::move(m_profilers)};
    }

private:
    enum class IfEmpty { warn, say_nothing };

    // Takes a timeline with torch.profiler or else with the vendor's tracer, and then on CUDA the hardware counters.
    void run_suitable() {
        const Config& config = m_context.config;
        const Runtime runtime = kernel_runtime(m_context);
        const bool has_timeline =
            uses_torch_profiler(config) &&
            attempt(Profiler::torch, runtime == Runtime::cpu ? IfEmpty::warn : IfEmpty::say_nothing);
        if (!has_timeline && runtime != Runtime::cpu) {
            attempt(runtime == Runtime::cuda ? Profiler::cupti : Profiler::rocprofv3);
        }
        if (runtime == Runtime::cuda && !config.multi_gpu && opens_nvtx_range(config) && (!m_result || has_passed())) {
            attempt(Profiler::ncu);
        }
    }

    [[nodiscard]] bool has_passed() const { return m_result && m_result->verdict == Verdict::passed; }

    // Whether another start would end the same way.
    [[nodiscard]] bool is_outcome_final() const {
        return m_result && (m_result->verdict == Verdict::wrong_answer || m_result->verdict == Verdict::no_device ||
                            m_result->verdict == Verdict::cancelled || m_result->verdict == Verdict::error);
    }

    // Starts the harness under the profiler, and returns whether that captured something.
    bool attempt(Profiler profiler, IfEmpty if_empty = IfEmpty::warn) {
        if (m_passes == row_of(StageKind::profile).max_starts || is_outcome_final()) {
            return false;
        }
        const ProfilerDriver& driver = driver_for(profiler);
        const TempDir hooks(m_context.scratch_folder);
        const TempDir captures(m_context.scratch_folder);
        const ProfilePass pass{m_context.config, kernel_runtime(m_context), hooks.path(), captures.path()};
        std::optional<StageOutcome> started = start(profiler, pass);
        if (!started) {
            return false;
        }

        StageOutcome& outcome = *started;
        m_passes += 1;
        m_ran_unprofiled = m_ran_unprofiled || profiler == Profiler::timeline;
        m_timeline.add_pass(profiler == Profiler::timeline ? "harness" : fmt::format("harness under {}", driver.title),
                            m_stage, outcome);

        Capture capture(captures.path(), m_output);
        m_has_steps = m_has_steps || m_timeline.add_harness_steps(capture.head(k_harness_timeline_file), outcome);
        const bool has_captured = collect(driver, pass, outcome, capture, if_empty);
        if (has_captured && profiler != Profiler::timeline) {
            m_profilers.emplace_back(driver.title);
        }
        keep_result(driver, std::move(outcome.result));
        return has_captured;
    }

    std::optional<StageOutcome> start(Profiler profiler, const ProfilePass& pass) {
        Instrumentation instrumentation{.environment = {{"KERNELPAD_CAPTURE", pass.capture_folder}},
                                        .read_only = {pass.hook_folder},
                                        .capture_folder = pass.capture_folder};
        // Under ncu, the harness's steps would measure the replays.
        if (profiler != Profiler::ncu) {
            instrumentation.environment["KERNELPAD_TIMELINE"] = pass.capture_folder / k_harness_timeline_file;
        }
        try {
            driver_for(profiler).instrument(pass, instrumentation);
            return m_runner.run(m_stage, instrumentation);
        } catch (const Error& error) {
            // With no profiler to blame, the sandbox itself is at fault.
            if (profiler == Profiler::timeline) {
                throw;
            }
            m_output.warn(error.what(), error.hint());
            return std::nullopt;
        }
    }

    bool collect(const ProfilerDriver& driver, const ProfilePass& pass, const StageOutcome& outcome, Capture& capture,
                 IfEmpty if_empty) {
        try {
            driver.collect(pass, outcome, capture);
            return true;
        } catch (const Error& error) {
            if (if_empty == IfEmpty::warn) {
                m_empty_captures.push_back(error);
            }
            return false;
        }
    }

    void keep_result(const ProfilerDriver& driver, EvalResult result) {
        if (result.verdict != Verdict::passed && m_failure.empty()) {
            m_failure = fmt::format("the harness failed only under {}: {}", driver.title,
                                    result.reason.empty() ? name_of(result.verdict) : result.reason);
        }
        if (!has_passed() || result.verdict == Verdict::cancelled) {
            m_result = std::move(result);
        }
        if (has_passed() && !m_failure.empty()) {
            m_output.warn(m_failure);
        }
    }

    const ProfileContext& m_context;
    const Stage& m_stage;
    StageRunner& m_runner;
    JobTimeline& m_timeline;
    ProfileOutput& m_output;
    std::optional<EvalResult> m_result;
    std::vector<std::string> m_profilers;
    std::vector<Error> m_empty_captures;
    std::string m_failure;
    int m_passes = 0;
    bool m_ran_unprofiled = false;
    bool m_has_steps = false;
};

}  // namespace

PassResults run_profile_passes(const ProfileContext& context, const Stage& stage, StageRunner& runner,
                               JobTimeline& timeline, ProfileOutput& output) {
    return PassSequence(context, stage, runner, timeline, output).run();
}

}  // namespace kernelpad
