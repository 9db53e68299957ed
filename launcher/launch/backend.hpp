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
    // Only the backend reads this. It is empty as long as nothing was sent that may have started a run.
    json::object sends;
    std::optional<RunId> run;
    std::string url;

    bool operator==(const StartRecord&) const = default;
};

enum class StartStep {
    about_to_start,  // What the backend does next may start a run.
    progressed,      // The record has changed, and the start goes on.
    handed_over,     // The run goes on without this process, and the job's sources are not read again.
};

struct Job {
    Config config;
    // Not every backend needs a GPU.
    std::optional<Gpu> gpu;
    // The key tells the job's run from all others.
    std::string key = random_uuid();
    // This is how far an earlier try got.
    StartRecord earlier;
    // The backend awaits this at each step of the start.
    std::function<Async<>(StartStep, StartRecord)> save_start = [](StartStep, StartRecord) -> Async<> { co_return; };
    // A backend that waits for a free runner before it starts a run gives up at this time.
    SteadyTime queue_deadline = k_never;
    // This is the private half of the config's result_key.
    std::string private_key;
    // The service frees the config's sources once the job is sent, so it keeps their label here.
    std::optional<SubmissionLabel> submission;

    // Takes a key from new_result_key().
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

// What is known of one run. Its backend polls the run and updates this for as long as anyone holds it.
struct RunFeed {
    RunId id = 0;
    // This is the run's page. It is empty until it is known.
    std::string url;
    // The state becomes `completed` only once `artifacts` has been read after the run's end.
    RunState state = RunState::queued;
    std::string conclusion;
    // A local run has none.
    std::optional<WorkflowRun> workflow_run;
    // This is set for a run that was run again. Older artifacts belong to an earlier attempt.
    std::optional<WallTime> restarted_at;
    std::vector<Artifact> artifacts;
    // These are lines that the runner printed, and that nobody has taken yet.
    std::vector<std::string> output;

    // The runner has waited this long for other jobs' use of its device. Only a local run can tell.
    std::chrono::seconds held_up{};
    // This is when the last poll that showed the run's state began.
    SteadyTime seen_at;
    // Set this to have the run's state polled soon.
    bool needs_poll = false;
    // This is why the last poll failed. It says nothing about the run itself.
    std::optional<Error> trouble;
    // The backend has given up polling, and `trouble` says why.
    bool is_lost = false;

    Wakeup changed;

    [[nodiscard]] bool has_succeeded() const { return conclusion == k_conclusion_success; }
    [[nodiscard]] bool was_cancelled() const { return conclusion == k_conclusion_cancelled; }
    // Returns "run 7 (<url>)".
    [[nodiscard]] std::string label() const {
        return "run " + std::to_string(id) + (url.empty() ? "" : " (" + url + ")");
    }
};

enum class CancelKind { graceful, forced };

// What a backend is told about a job whose config has not been loaded yet.
struct PermitRequest {
    std::string gpu;
    std::uint64_t config_bytes = 0;
    bool has_run = false;
};

struct RunnerCounts {
    std::size_t idle = 0;
    std::size_t busy = 0;
    std::size_t offline = 0;
};

// A place where jobs run. Everything else that happens to a job is the same for every backend, and is in
// job_driver.hpp.
// A backend and the jobs given to it must outlive the calls made with them.
class Backend {
public:
    struct Timeouts {
        // A cancel, and then a force-cancel, each have this long to take effect.
        Millis cancel;
        // The result may turn up this long after a successful run.
        Millis late_result;
        // The download of a result that is listed may be refused for this long.
        Millis withheld_result;
    };

    virtual ~Backend() = default;
    [[nodiscard]] virtual Timeouts timeouts() const = 0;

    // Limits how many jobs are being started at once. The service loads a job's sources only with a permit, and keeps
    // the permit until the job is handed over or finished.
    virtual Async<Semaphore::Permit> acquire_permit(PermitRequest request) = 0;
    // Starts exactly one run, or finds the one that `job.earlier` records. After `stop` nothing more is sent, but a run
    // that may exist already is still searched for and returned, so that it can be cancelled. If there is none, the
    // error is of the kind `interrupted`, and its message says only what became of the start.
    virtual Async<std::shared_ptr<RunFeed>> start(const Job& job, StopSignal& stop) = 0;
    // Ends any background work that start() began for the job, and may return a warning. It throws no Error.
    virtual Async<std::optional<std::string>> finish(const Job& /*job*/) { co_return std::nullopt; }

    // Follows any run, whoever started it.
    [[nodiscard]] virtual std::shared_ptr<RunFeed> follow(RunId id) = 0;
    // Sends the request, and the feed then shows whether it worked. Returns false if the run is too new, or over.
    virtual Async<bool> request_cancel(RunId id, CancelKind kind) = 0;
    // Asks to cancel the run only if no runner has it yet, and tells whether that request was accepted.
    virtual Async<bool> cancel_if_queued(RunId /*id*/) { co_return false; }
    // Explains a run that ended with no result, by the step that failed and the end of the log.
    virtual Async<std::string> explain_end(RunId id) = 0;

    // Lists every artifact, those of earlier attempts included. Throws Declined for a run that is missing or forbidden.
    virtual Async<std::vector<Artifact>> list_artifacts(RunId id) = 0;
    // If the download is refused while the artifact is still listed, reading throws Declined as an outage.
    [[nodiscard]] virtual std::unique_ptr<StoredBytes> open_artifact(RunId id, const Artifact& artifact) = 0;

    // These two return the reason why the backend cannot carry out jobs now. known_trouble() goes by earlier requests,
    // and check_health() may take some seconds to make a new one.
    [[nodiscard]] virtual std::optional<Error> known_trouble() { return std::nullopt; }
    virtual Async<std::optional<Error>> check_health() { co_return known_trouble(); }

    virtual Async<std::optional<std::uint64_t>> find_job_id(RunId /*id*/) { co_return std::nullopt; }
    virtual Async<std::optional<RunnerCounts>> count_runners(const Gpu& /*gpu*/) { co_return std::nullopt; }
    // These two remove runs that are kept on this machine, except for any that is still running.
    virtual Async<> remove_run(RunId /*id*/) { co_return; }
    virtual Async<> remove_runs_before(WallTime /*time*/) { co_return; }
};

inline constexpr std::size_t k_log_lines_shown = 30;

// docs/service.md explains these limits.
struct ServiceLimits {
    std::size_t dispatches_per_minute = 60;
    // This many local jobs may run at once. With 0 they are refused.
    std::size_t local_jobs = 0;
};

// All that a backend is made from.
struct BackendSetup {
    Executor executor;
    Settings settings;
    // This is called with a line about each wait or retry.
    std::function<void(std::string_view)> on_notice;
    // Local runs are kept here. The default is the user's own folder.
    std::optional<fs::path> runs_folder;
    // The command line leaves this empty.
    std::optional<ServiceLimits> service;
};

struct OpenBackend {
    // This is null if the settings do not even allow reading the backend's runs.
    std::unique_ptr<Backend> backend;
    // This is set if the service's settings keep it from giving jobs to the backend.
    std::optional<Declined> refusal;
};

// The backends, by their names.
using Backends = std::map<std::string, OpenBackend, std::less<>>;

}  // namespace kernelpad
