#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/base/crypto.hpp"
#include "common/base/declined.hpp"
#include "common/job/result.hpp"
#include "common/job/sealed_result.hpp"
#include "launcher/artifacts/stored_bytes.hpp"
#include "launcher/launch/progress.hpp"
#include "launcher/settings/settings.hpp"

namespace kernelpad {

// How far a job's start has got. Whoever stores it can take the job up again after a crash.
struct StartRecord {
    // Only the backend knows what this means. Empty as long as nothing was sent that may have started a run.
    json::object sends;
    std::optional<RunId> run;
    std::string url;

    bool operator==(const StartRecord&) const = default;
};

enum class StartStep {
    about_to_start,  // What the backend does next may start a run.
    learned_more,
    handed_over,  // The run goes on without this process, and the job's sources are not read again.
};

struct Job {
    Config config;
    // Not every backend needs one.
    std::optional<Gpu> gpu;
    // Tells the job's run from all others.
    std::string key = random_uuid();
    // What an earlier try left.
    StartRecord earlier;
    // The backend awaits it at each step.
    std::function<Async<>(StartStep, StartRecord)> save_start = [](StartStep, StartRecord) -> Async<> { co_return; };
    // The private half of the config's result_key.
    std::string private_key;

    // Takes what new_result_key() gave.
    void set_result_key(std::string private_half) {
        config.result_key = public_result_key(private_half);
        private_key = std::move(private_half);
    }
};

enum class RunState { queued, running, completed };

// These are GitHub's names for how a run ended. It has more of them, which are only ever shown.
inline constexpr const char* k_conclusion_success = "success";
inline constexpr const char* k_conclusion_failure = "failure";
inline constexpr const char* k_conclusion_cancelled = "cancelled";

// What is known of one run. Its backend keeps it current for as long as anyone holds it.
struct RunFeed {
    RunId id = 0;
    // For a person to open. Empty until known.
    std::string url;
    // Becomes `completed` only once `artifacts` has been read after the run's end.
    RunState state = RunState::queued;
    std::string conclusion;
    // Absent for a local run.
    std::optional<WorkflowRun> workflow_run;
    // Of a re-run: older artifacts belong to an earlier attempt.
    std::optional<WallTime> restarted_at;
    std::vector<Artifact> artifacts;
    // Lines that the runner printed and nobody has taken yet.
    std::vector<std::string> output;

    // When the last look that showed the run's state began.
    SteadyTime seen_at;
    // Set this to have the state looked at soon.
    bool wants_look = false;
    // Why the last look failed. It says nothing about the run.
    std::optional<Error> trouble;
    // Looking has been given up; `trouble` says why.
    bool is_lost = false;

    Wakeup changed;

    [[nodiscard]] bool has_succeeded() const { return conclusion == k_conclusion_success; }
    [[nodiscard]] bool was_cancelled() const { return conclusion == k_conclusion_cancelled; }
    // "run 7 (<url>)"
    [[nodiscard]] std::string label() const {
        return "run " + std::to_string(id) + (url.empty() ? "" : " (" + url + ")");
    }
};

enum class CancelKind { polite, forced };

// What a backend knows of a job that is still on disk.
struct Ticket {
    std::string gpu;
    std::uint64_t config_bytes = 0;
    bool has_run = false;
};

// Where jobs run. All else on the way of a job is the same for every backend; see job_driver.hpp.
// A backend and the jobs given to it must outlive the calls made with them.
class Backend {
public:
    struct Patience {
        // How long a cancel, and then a force-cancel, has to take effect.
        Millis cancel;
        // How long after a successful run its result may still turn up.
        Millis late_result;
        // How long a result that is listed may be withheld.
        Millis withheld_result;
    };

    virtual ~Backend() = default;
    [[nodiscard]] virtual Patience patience() const = 0;

    // The backend's queue. A service loads a job's sources only with a turn, and keeps that until the job is handed
    // over or finished.
    virtual Async<Semaphore::Permit> wait_for_turn(Ticket ticket) = 0;
    // Starts exactly one run, or finds the one that `job.earlier` tells of.
    // After `stop` nothing more is sent, but a run that may exist already is still looked
    // for and returned, so that it can be cancelled.
    virtual Async<std::shared_ptr<RunFeed>> start(const Job& job, StopSignal& stop) = 0;
    // Ends what start() left going for the job's sake, and returns a warning if there is any. Throws no Error.
    virtual Async<std::optional<std::string>> finish(const Job& /*job*/) { co_return std::nullopt; }

    // For any run, whoever started it.
    [[nodiscard]] virtual std::shared_ptr<RunFeed> follow(RunId id) = 0;
    // Only asks; the feed tells whether it worked. False if the run cannot be cancelled now: too new, or over.
    virtual Async<bool> request_cancel(RunId id, CancelKind kind) = 0;
    // For a run that ended with no result: the step that failed and the end of the log, as lines to show.
    virtual Async<std::string> explain_end(RunId id) = 0;

    // Every artifact, those of earlier attempts included. What is not there, or may not be read, is Declined.
    virtual Async<std::vector<Artifact>> list_artifacts(RunId id) = 0;
    // Bytes that are refused while the artifact is listed are Declined too, but as an outage.
    [[nodiscard]] virtual std::unique_ptr<StoredBytes> open_artifact(RunId id, const Artifact& artifact) = 0;

    // Why it cannot carry out jobs now. The first goes by what it has seen; the second may take two seconds to look.
    [[nodiscard]] virtual std::optional<Error> known_trouble() { return std::nullopt; }
    virtual Async<std::optional<Error>> look_for_trouble() { co_return known_trouble(); }

    virtual Async<std::optional<std::uint64_t>> find_job_id(RunId /*id*/) { co_return std::nullopt; }
    virtual Async<std::optional<std::size_t>> count_idle_runners(const Gpu& /*gpu*/) { co_return std::nullopt; }
    // These two are for runs that are kept on this machine, and spare any that is going.
    virtual Async<> remove_run(RunId /*id*/) { co_return; }
    virtual Async<> remove_runs_before(WallTime /*time*/) { co_return; }
};

inline constexpr std::size_t k_log_lines_shown = 30;

// See docs/service.md.
struct ServiceLimits {
    std::size_t dispatches_per_minute = 60;
    // At a time. 0 refuses them.
    std::size_t local_jobs = 0;
};

// All that a backend is made from.
struct BackendSetup {
    Executor executor;
    Settings settings;
    // Told of waits and retries.
    std::function<void(std::string_view)> on_notice;
    // For runs that are kept on this machine; by default the user's own.
    std::optional<fs::path> runs_folder;
    // Absent on the command line.
    std::optional<ServiceLimits> service;
};

struct OpenBackend {
    // Null if not even its runs can be read.
    std::unique_ptr<Backend> backend;
    // Why a service that was started like this gives it no jobs.
    std::optional<Declined> refusal;
};

// By name.
using Backends = std::map<std::string, OpenBackend, std::less<>>;

}  // namespace kernelpad
