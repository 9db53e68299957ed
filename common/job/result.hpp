#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/base/clock.hpp"
#include "common/base/enum_names.hpp"
#include "common/job/artifact.hpp"
#include "common/job/audit.hpp"
#include "common/job/commit.hpp"
#include "common/job/exploration.hpp"
#include "common/job/result_lines.hpp"
#include "common/job/speedup.hpp"
#include "common/job/task_check.hpp"
#include "common/json/json.hpp"

// These types are result.json, and docs/formats.md describes every key. kernelbot's reader refuses an extra key in
// SystemInfo, CompileResult, RunResult and ProfileResult, so additions belong in EvalResult and Result.
// To show a result, start from summary.hpp.
namespace kernelpad {

inline constexpr int k_result_schema_version = 1;

enum class Verdict {
    passed,
    wrong_answer,
    compile_error,
    crashed,
    timed_out,
    invalid_result,
    no_device,
    cancelled,
    error,
};

template <>
struct EnumNames<Verdict> {
    static constexpr std::string_view noun = "verdict";
    static constexpr std::array names{"passed",         "wrong_answer", "compile_error", "crashed", "timed_out",
                                      "invalid_result", "no_device",    "cancelled",     "error"};
};

// The exit codes of the harness protocol that carry a meaning.
inline constexpr int k_exit_wrong_results = 112;
inline constexpr int k_exit_timed_out = 114;

struct SystemInfo {
    std::string gpu;
    std::int64_t device_count = 0;
    std::string cpu;
    std::string runtime;
    std::string platform;
    std::string torch;
    std::string hostname;
};

// The facts about the machine that may not be added to SystemInfo. Zero and "" mean unknown.
struct Machine {
    // It stays the same from job to job, even if each job gets a new container.
    std::string name;
    std::uint64_t cpu_count = 0;
    std::uint64_t memory_bytes = 0;
    // The sum over all devices.
    std::uint64_t gpu_memory_bytes = 0;
    // For example "90" or "gfx942".
    std::string gpu_arch;
    std::string driver_version;
    // What built or ran the submission: nvcc, hipcc, g++, python3...
    std::string compiler;
    std::string compiler_version;
};

struct CompileResult {
    bool nvcc_found = false;
    std::string nvcc_version;
    bool success = false;
    std::string command;
    std::string out;
    std::string err;
    int exit_code = 0;
};

struct RunResult {
    bool success = false;
    bool passed = false;
    std::string command;
    std::string out;
    std::string err;
    // If a signal ended the harness, this is minus its number.
    int exit_code = 0;
    double duration_seconds = 0;
    ResultLines result;
};

struct ProfileResult {
    std::string profiler;
    // Base64 of the run's zip or, if that is too large, of a zip that says where it is.
    std::string trace;
    std::optional<std::string> download_url;
};

// What the compiler says of one kernel.
struct KernelResources {
    std::string name;
    std::uint64_t registers = 0;
    std::uint64_t shared_bytes = 0;
    // Bytes that a thread stores because its registers ran out.
    std::uint64_t spills = 0;
    // A thread's local memory, spills included.
    std::optional<std::uint64_t> stack_bytes;
};

// What a profiler says of one kernel, over all its calls.
struct KernelSummary {
    std::string name;
    std::uint64_t calls = 0;
    std::uint64_t total_ns = 0;
    // Whatever else the profiler knows. In JSON its keys stand beside those above.
    json::object details;
};

struct ResourceUsage {
    double cpu_seconds = 0;
    std::uint64_t peak_memory_bytes = 0;
};

// The result of one stage, which is one entry of `runs`.
struct EvalResult {
    std::string key;
    WallTime start;
    WallTime end;
    std::optional<CompileResult> compilation;
    std::optional<RunResult> run;
    std::optional<ProfileResult> profile;

    Verdict verdict = Verdict::error;
    // Why it did not pass, where the cases do not say: "killed by SIGSEGV in test 2".
    std::string reason;
    // Problems that did not fail the stage, such as a busy GPU, each with its cure.
    std::vector<std::string> warnings;
    std::vector<KernelResources> resources;
    std::optional<ResourceUsage> usage;
    // Clocks, temperature and throttling around the stage; null without a GPU.
    json::value gpu_state;
    // The key is the index under which the harness reported the case.
    std::map<std::size_t, CaseWork> work;
    std::map<std::size_t, Speedup> speedups;

    // Only a profile stage has these.
    std::optional<std::string> trace_id;
    std::vector<KernelSummary> kernels;
    std::vector<std::string> dropped_metadata;
    // Links that need no login. Only a service with a trace store sets them.
    std::optional<std::string> share_url;
    std::optional<std::string> perfetto_url;
    std::optional<std::string> trace_url;

    // Keys that a newer runner wrote, passed on unchanged.
    json::object unknown;

    // Gives nothing for a stage that only a newer runner has.
    [[nodiscard]] std::optional<StageKind> kind() const { return find_enum<StageKind>(key.substr(0, key.find('.'))); }
    [[nodiscard]] bool is_profile() const { return kind() == StageKind::profile; }
    // Reads the cases from the harness's lines, so every result has them, whichever runner wrote it.
    [[nodiscard]] std::vector<CaseResult> cases() const;
};

// Enough of the config to label a result that is read without it. "" means unknown.
struct TaskLabel {
    std::string name;
    std::string category;
    std::string lang;
    std::string mode;
    // The digest of all that defines the task, without the submission.
    std::string sha256;
};

struct SubmissionLabel {
    std::string name;
    // The hash of the text that the job was given.
    std::string sha256;

    bool operator==(const SubmissionLabel&) const = default;
};

struct WorkflowRun {
    std::uint64_t id = 0;
    std::uint64_t attempt = 0;
    std::string html_url;
    // owner/name
    std::string repo;
    std::string head_branch;
    std::string head_sha;
    // The run's title.
    std::string name;
    // Finding it costs a request, so it is looked up only for benchmark records.
    std::optional<std::uint64_t> job_id;
};

struct TimedPhase {
    // This is set-up, imports, build, a stage's key, or audit.
    std::string name;
    double seconds = 0;
    // Whether its Python processes were forked from one that had done the imports.
    bool is_warm = false;
};

// Where a job's time went on the runner.
struct Timing {
    // This is "warm" if any phase was, and otherwise "cold".
    std::string start;
    std::string why_cold;
    std::vector<TimedPhase> phases;
    // How long the job held its device, so that no other job could use it.
    std::optional<double> device_seconds;
};

// How much slower one program is than another; see paired.hpp. A few rounds give no bounds.
struct PairedChange {
    double percent = 0;
    std::optional<double> low_percent;
    std::optional<double> high_percent;
};

// A gate takes the greatest of its cases' values. An `undecided` change may lie on either side of the threshold.
enum class Change { same, faster, undecided, slower };

template <>
struct EnumNames<Change> {
    static constexpr std::string_view noun = "change";
    static constexpr std::array names{"same", "faster", "undecided", "slower"};
};

struct TimedCase {
    std::string spec;
    // For each round, the harness's best time, or its mean if it gives none. Never empty.
    std::vector<double> times_ns;
};

struct VariantResult {
    std::string name;
    Verdict verdict = Verdict::error;
    std::string reason;
    std::optional<SubmissionLabel> submission;
    json::object defines;
    // Its tests, and its median round or the one that failed.
    std::vector<EvalResult> runs;

    // Only a variant that passed has the members below.
    std::vector<TimedCase> cases;
    // The median over the rounds of its cases' times, combined by ranking_by.
    std::optional<double> time_ns;
    // How much slower it is than the first variant of the result.
    std::optional<PairedChange> change;
    bool is_within_noise = false;
    // How it compares with the job's baseline. The last of its `runs` has the same for each case.
    std::optional<Speedup> speedup;
};

// What became of one candidate of a batch.
struct CandidateResult {
    // Its place in the config's batch.
    std::uint64_t index = 0;
    // These are the names of its task and its file, and its label.
    std::string task;
    std::string submission;
    std::string label;
    Verdict verdict = Verdict::error;
    // Why it did not pass or, if it did, why it has no speed-up though one was asked for.
    std::string reason;

    // Only a candidate that passed has the members below.
    // The median over the rounds of its cases' times, combined by ranking_by.
    std::optional<double> time_ns;
    std::optional<Speedup> speedup;
    // These two are set in mode leaderboard. A candidate that the audit refuted has `audit` too.
    std::optional<double> score_seconds;
    std::optional<AuditStatus> audit;
};

struct Result {
    // Whether the job was evaluated, whatever the verdict. If not, `error` says why.
    bool success = false;
    std::string error;
    // The cure for `error`, where one is known.
    std::string hint;
    SystemInfo system;
    std::vector<EvalResult> runs;

    Verdict verdict = Verdict::error;
    std::optional<double> score_seconds;
    // Only a ranked job whose ranked stage passed is audited.
    std::optional<Audit> audit;
    // Only a job whose tests passed is explored.
    std::optional<Exploration> exploration;
    std::optional<TaskCheck> task_check;
    // These two are set if the submission was timed beside a baseline. The name is "reference" or a file's.
    std::optional<Speedup> speedup;
    std::string baseline;
    Timing timing;
    std::string isolation;
    TaskLabel task;
    std::optional<SubmissionLabel> submission;
    json::object defines;
    std::string label;
    std::optional<Commit> commit;
    Machine machine;
    std::vector<std::string> warnings;

    // The sanitizer that the tests ran under, or "".
    std::string sanitizer;
    // A sweep lists its best variant first, and the other members describe that one. A gate lists the base and then
    // the new variant, and the other members describe the new one.
    std::vector<VariantResult> variants;
    // How a gate's new variant compares with the base, if it passed.
    std::optional<Change> gate;
    // A batch lists the candidates that it finished, in order, and has no runs. It has `passed` if it was carried out,
    // whatever became of them.
    std::optional<std::vector<CandidateResult>> candidates;

    // Why a private job failed. It may quote the submission, and so the seed: it is for operators alone.
    std::string private_failure;
    // A private job's whole result, until the launcher opens it. See sealed_result.hpp.
    std::string sealed;

    // The launcher sets these.
    std::optional<WorkflowRun> workflow_run;
    std::vector<Artifact> artifacts;

    json::object unknown;

    [[nodiscard]] bool fails_gate() const { return gate >= Change::undecided; }

    [[nodiscard]] const EvalResult* find_run(StageKind kind) const {
        const auto found = std::ranges::find(runs, kind, &EvalResult::kind);
        return found == runs.end() ? nullptr : &*found;
    }
};

// Reads kernelbot's results too, and works out the verdicts that they lack. `what` names the source in errors.
[[nodiscard]] Result result_from_json(const json::value& value, std::string_view what,
                                      ErrorKind kind = ErrorKind::failed);
[[nodiscard]] json::object to_json(const Result& result);
[[nodiscard]] json::object to_json(const SystemInfo& system);
[[nodiscard]] json::object to_json(const Machine& machine);
[[nodiscard]] json::object to_json(const KernelSummary& kernel);

}  // namespace kernelpad
