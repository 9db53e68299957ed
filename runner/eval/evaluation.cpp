#include "runner/eval/evaluation.hpp"

#include <algorithm>
#include <future>
#include <memory>

#include <fmt/format.h>

#include "common/base/limits.hpp"
#include "common/job/judge.hpp"
#include "common/job/labels.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"
#include "runner/check/explorer.hpp"
#include "runner/check/task_checker.hpp"
#include "runner/eval/control.hpp"
#include "runner/eval/gpu_access.hpp"
#include "runner/eval/missing_devices.hpp"
#include "runner/eval/private_result.hpp"
#include "runner/eval/ranked_audit.hpp"
#include "runner/eval/redact.hpp"
#include "runner/eval/sandboxed_stages.hpp"
#include "runner/eval/sanitizer.hpp"
#include "runner/eval/timing_warnings.hpp"
#include "runner/profile/profile_stage.hpp"
#include "runner/system/cancellation.hpp"
#include "runner/system/device_lease.hpp"
#include "runner/system/host.hpp"
#include "runner/system/progress.hpp"

namespace kernelpad {
namespace {

// A stage's lines can treble when they are cleaned, so this leaves room for one more stage under the readers' limit.
constexpr std::uint64_t k_result_budget_bytes = k_max_result_bytes / 2;

std::uint64_t bulk_of(const EvalResult& run) {
    return (run.run ? write_json(run.run->result.members()).size() : 0) + (run.profile ? run.profile->trace.size() : 0);
}

class Evaluation final : public BuiltJob {
public:
    Evaluation(const Config& config, fs::path folder, JobHost& host, std::optional<std::string> sharing_key)
        : m_config(config),
          m_folder(std::move(folder)),
          m_host(host),
          m_sharing_key(std::move(sharing_key)),
          m_stages(plan_stages(config)) {}

    Evaluation(const Evaluation&) = delete;
    Evaluation& operator=(const Evaluation&) = delete;
    ~Evaluation() override {
        if (m_place) {
            m_place->leave();
        }
    }

    void build() override {
        m_noted_until = std::chrono::steady_clock::now();
        record_errors_of([this] { set_up_and_build(); });
    }

    void get_ready() override {
        try {
            m_place->enter();
            m_build.starter->restart_fork_server();
            m_build.starter->wait_for_imports();
        } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next stage meets it, and reports it.
        }
    }

    JobDevice& device() override { return m_place->sandbox().device(); }

    EvalResult run_more(const Stage& stage, const Instrumentation& instrumentation) override {
        try {
            m_place->enter();
            EvalResult run = m_runner->run(stage, instrumentation).result;
            m_control->review(stage, run);
            return run;
        } catch (const std::exception& error) {
            return stage_not_run(stage.key, Verdict::error, message_with_hint(error));
        }
    }

    void save_memory() override { m_build.starter->go_cold("the job has too many variants to keep all warm"); }

    Result run() override {
        m_noted_until = std::chrono::steady_clock::now();
        if (m_result.runs.empty()) {
            DiskShare::set_waiting(m_place->sandbox().job_folder(), false);
            record_errors_of([this] {
                m_place->enter();
                run_stages(*m_context, m_build, m_audit);
            });
        }
        if (m_checker && m_result.error.empty()) {
            record_errors_of([this] {
                m_place->enter();
                m_checker->check(m_build, m_result);
                note_time("trials");
            });
        }
        // Each of these keeps a fork server for its referee.
        m_checker.reset();
        m_explorer.reset();
        m_audit.reset();
        if (m_context) {
            m_result.timing.start = std::ranges::any_of(m_result.timing.phases, &TimedPhase::is_warm) ? "warm" : "cold";
            m_result.timing.why_cold = m_build.starter ? m_build.starter->why_cold() : "";
            std::ranges::copy(m_context->sandbox.warnings(), std::back_inserter(m_result.warnings));
        }
        m_result.verdict = m_result.error.empty() ? overall_verdict(m_result.runs) : Verdict::error;
        if (m_result.verdict == Verdict::error && m_result.error.empty()) {
            m_result.error = m_result.runs.back().reason;
        }
        if (cancellation_requested()) {
            m_result.verdict = Verdict::cancelled;
        }
        m_result.success = m_result.error.empty();
        m_result.score_seconds = score_of(m_result, m_config.ranking_by);
        label_result(m_result, m_config);
        return std::move(m_result);
    }

private:
    void record_errors_of(const std::function<void()>& step) {
        try {
            step();
        } catch (const std::exception& error) {
            m_result.error = message_with_hint(error);
            if (m_result.runs.size() < m_stages.size()) {
                record(stage_not_run(next_stage().key, Verdict::error, m_result.error));
            }
        }
    }

    // If the job ends here, it has its one run afterwards.
    void set_up_and_build() {
        const RunnerSettings& settings = m_host.settings();
        // Each of these three starts programs and waits for them.
        auto toolchain = std::async(std::launch::async, [this] { return &m_host.toolchain(m_config.lang); });
        auto place = std::async(std::launch::async, [this] { return m_host.place_for(m_sharing_key); });
        const Runtime runtime = m_host.runtime_for(m_config);
        const Gpus& gpus = m_host.gpus(runtime);
        m_result.system = describe_system(gpus);
        m_result.machine = describe_machine(gpus);
        m_lack = lack_of_devices(m_config, gpus, runtime);
        // Python may need no device at all, so in a dry run it gets its chance.
        const bool is_compiled = row_of(m_config.lang).is_compiled;
        const bool is_refused =
            !m_lack.empty() && m_config.mode != Mode::compile && (is_compiled || settings.device != Runtime::cpu);
        if (is_refused && !is_compiled) {
            record(stage_not_run(next_stage().key, Verdict::no_device, m_lack));
            return;
        }

        m_place = place.get();
        DiskShare::set_waiting(m_place->sandbox().job_folder(), !m_sharing_key);
        m_place->assign_device(m_config, gpus);
        m_place->enter();
        const Sandbox& sandbox = m_place->sandbox();
        m_result.isolation = name_of(sandbox.isolation());
        const BuildContext& context =
            m_context.emplace(BuildContext{m_config, settings, gpus, sandbox, m_place->shared_boxes()});

        log_progress("building");
        const WallTime start = std::chrono::system_clock::now();
        const Toolchain& tools = *toolchain.get();
        std::future<void> gpu_access = start_gpu_access_check(context, tools);
        if (is_ranked(m_config.mode)) {
            m_audit.emplace(context, tools);
        }
        if (inputs_to_explore(m_config) > 0) {
            m_explorer.emplace(context, tools);
        }
        if (m_config.checks_task) {
            m_checker.emplace(context, tools);
        }
        note_time("set-up");
        const Build& build = m_build = build_job(context, tools);
        gpu_access.get();
        const double imports = build.starter ? build.starter->import_seconds() : 0;
        m_result.timing.phases.push_back({"imports", imports});
        note_time("build", build.is_warm).seconds -= imports;
        if (build.wants_preparation) {
            m_host.wants_preparation = true;
        }
        m_finished_steps.push_back({"build", start, std::chrono::system_clock::now()});
        m_result.system.torch = build.torch_version;
        m_result.machine.compiler = build.compiler;
        m_result.machine.compiler_version = build.compiler_version;
        m_result.warnings = build.warnings;
        m_result.sanitizer = sanitizer_name(m_config);
        if (!build.listings.empty() && fs::exists(build.listings)) {
            fs::copy(build.listings, m_folder / k_listings_folder, fs::copy_options::recursive);
        }

        if (build.verdict != Verdict::passed || m_config.mode == Mode::compile) {
            end_at_build(build, build.verdict, build.reason);
        } else if (is_refused) {
            end_at_build(build, Verdict::no_device, m_lack);
        }
    }

    // Of all that has happened since the last call.
    TimedPhase& note_time(std::string name, bool is_warm = false) {
        const auto now = std::chrono::steady_clock::now();
        const std::chrono::duration<double> spent = now - std::exchange(m_noted_until, now);
        return m_result.timing.phases.emplace_back(TimedPhase{std::move(name), spent.count(), is_warm});
    }

    void end_at_build(const Build& build, Verdict verdict, const std::string& reason) {
        EvalResult run = stage_not_run(next_stage().key, verdict, reason);
        run.start = m_finished_steps.front().start;
        run.compilation = build.compilation;
        run.resources = build.resources;
        if (verdict == Verdict::passed) {
            run.run.reset();
        }
        record(std::move(run));
    }

    void run_stages(const BuildContext& context, const Build& build, std::optional<RankedAudit>& audit) {
        SandboxedStages& runner = m_runner.emplace(context, build);
        m_control.emplace(context, m_host.toolchain(m_config.lang), build);
        std::uint64_t bulk = 0;
        for (bool go_on = true; go_on && m_result.runs.size() < m_stages.size();) {
            const Stage& stage = next_stage();
            log_stage("running " + stage.key);
            const auto lease = audit && row_of(stage.kind).is_timed ? audit->before_timing(stage.kind) : nullptr;
            EvalResult run = run_stage(context, stage, runner);
            m_finished_steps.push_back({stage.key, run.start, run.end});
            note_time(stage.key, runner.was_warm());
            if (m_result.runs.empty()) {
                run.start = m_finished_steps.front().start;
            }
            // Ranks that are too few wait for each other.
            const bool may_be_lack =
                run.verdict == Verdict::crashed || (run.verdict == Verdict::timed_out && m_config.multi_gpu);
            if (may_be_lack && !m_lack.empty()) {
                run.verdict = Verdict::no_device;
                run.reason = m_lack;
            } else if (!run.is_profile() || m_result.runs.empty()) {
                m_control->review(stage, run);
            }
            if (m_explorer && stage.kind == StageKind::test && run.verdict == Verdict::passed) {
                explore(stage, run);
            }
            if (stage.kind == StageKind::leaderboard && run.verdict == Verdict::passed) {
                audit_stage(*audit, stage, run);
            }
            if (run.verdict == Verdict::passed && row_of(stage.kind).is_timed && is_last_timed(stage)) {
                std::ranges::move(timing_warnings(run), std::back_inserter(run.warnings));
            }
            // Each benchmark is profiled whatever became of the last, unless the failure would only be repeated.
            const bool would_repeat = run.verdict == Verdict::no_device || run.verdict == Verdict::error ||
                                      (build.failed_as_script && run.verdict != Verdict::wrong_answer);
            go_on =
                (run.verdict == Verdict::passed || (run.is_profile() && !would_repeat)) && !cancellation_requested();
            bulk += bulk_of(run);
            record(std::move(run));
            if (bulk > k_result_budget_bytes && stage.kind == StageKind::profile) {
                m_result.warnings.emplace_back("the result grew too large to profile more; choose fewer benchmarks");
                go_on = false;
            }
        }
        if (!m_lack.empty() && m_result.runs.back().verdict != Verdict::no_device) {
            m_result.warnings.push_back(m_lack + ", so the submission ran without it");
        }
    }

    void explore(const Stage& tests, EvalResult& run) {
        log_stage("exploring");
        const auto has_other_convention = [&] { return m_control->rejects_reference(tests); };
        m_explorer->explore({m_build, run.end - m_finished_steps.front().start, has_other_convention}, run, m_result);
        note_time("exploring");
    }

    void audit_stage(RankedAudit& audit, const Stage& stage, EvalResult& run) {
        log_stage("auditing");
        const auto measure_again = [&] {
            log_stage("a time is in doubt, so the ranked stage runs again");
            return run_more(stage, {});
        };
        m_result.audit =
            audit.review({m_build, *m_control, stage, run.end - m_finished_steps.front().start, measure_again}, run);
        if (std::string warning = m_result.audit ? audit_warning(*m_result.audit) : ""; !warning.empty()) {
            m_result.warnings.push_back(std::move(warning));
        }
        note_time("audit");
    }

    // Only the times that the job is about are worth a warning.
    [[nodiscard]] bool is_last_timed(const Stage& stage) const {
        return stage.kind == StageKind::leaderboard || !is_ranked(m_config.mode);
    }

    EvalResult run_stage(const BuildContext& context, const Stage& stage, StageRunner& runner) const {
        if (m_config.sanitize) {
            return run_sanitized(m_config, stage, runner);
        }
        if (stage.kind != StageKind::profile) {
            return runner.run(stage, {}).result;
        }
        const fs::path scratch = context.sandbox.job_folder() / "profile";
        remove_tree(scratch);
        fs::create_directory(scratch);
        const ProfileContext profile{
            .config = m_config,
            .runtime = context.gpus.runtime,
            .earlier_steps = m_finished_steps,
            .ordinal = static_cast<std::size_t>(std::ranges::count_if(m_result.runs, &EvalResult::is_profile)),
            .output_folder = m_folder / k_profile_folder,
            .scratch_folder = scratch,
        };
        return run_profile_stage(profile, stage, runner);
    }

    [[nodiscard]] const Stage& next_stage() const { return m_stages.at(m_result.runs.size()); }

    // GitHub stamps each line with the time, so lines between a private job's stages would tell how long each took.
    void log_stage(std::string_view line) const {
        if (m_config.mode != Mode::private_) {
            log_progress(line);
        }
    }

    // The only way into the result, so no stage of a private run gets past redaction.
    void record(EvalResult run) {
        if (m_config.mode == Mode::private_) {
            m_result.private_failure = run.verdict == Verdict::passed ? "" : describe_failure(run);
            run = redacted(run, next_stage());
        }
        log_stage(fmt::format("{}: {}", run.key, verdict_in_words(run.verdict, run.reason)));
        m_result.runs.push_back(std::move(run));
    }

    const Config& m_config;
    fs::path m_folder;
    JobHost& m_host;
    std::optional<std::string> m_sharing_key;
    std::vector<Stage> m_stages;
    std::vector<FinishedStep> m_finished_steps;
    std::chrono::steady_clock::time_point m_noted_until;
    std::string m_lack;
    Result m_result;

    // Each refers to those before it.
    std::unique_ptr<JobPlace> m_place;
    std::optional<BuildContext> m_context;
    Build m_build;
    std::optional<RankedAudit> m_audit;
    std::optional<Explorer> m_explorer;
    std::optional<TaskChecker> m_checker;
    std::optional<SandboxedStages> m_runner;
    std::optional<Control> m_control;
};

}  // namespace

std::string message_with_hint(const std::exception& error) {
    const auto* ours = dynamic_cast<const Error*>(&error);
    return clean_utf8(ours != nullptr && !ours->hint().empty() ? fmt::format("{}; {}", error.what(), ours->hint())
                                                               : error.what());
}

EvalResult stage_not_run(const std::string& key, Verdict verdict, const std::string& reason) {
    const WallTime now = std::chrono::system_clock::now();
    return {.key = key,
            .start = now,
            .end = now,
            .run = RunResult{.err = reason, .exit_code = 1},
            .verdict = verdict,
            .reason = reason};
}

std::string verdict_in_words(Verdict verdict, const std::string& reason) {
    const bool says_more = !reason.empty() && verdict != Verdict::cancelled;
    return fmt::format("{}{}", name_of(verdict), says_more ? ", " + reason : "");
}

std::unique_ptr<BuiltJob> make_evaluation(const Config& config, const fs::path& folder, JobHost& host,
                                          const std::optional<std::string>& sharing_key) {
    return std::make_unique<Evaluation>(config, folder, host, sharing_key);
}

}  // namespace kernelpad
