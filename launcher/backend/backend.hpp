#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/async/async.hpp"
#include "common/base/crypto.hpp"
#include "common/job/config.hpp"
#include "common/job/result.hpp"
#include "github/sends.hpp"
#include "github/timings.hpp"
#include "launcher/gpu.hpp"
#include "launcher/index/stored_bytes.hpp"

namespace kernelpad {

using RunId = std::uint64_t;

// How far a job's start has got. Whoever stores it can take the job up again after a crash.
struct StartRecord {
    github::Sends sends;
    std::optional<RunId> run;
    std::string url;
};

struct Job {
    Config config;
    // Only a local run can do without.
    std::optional<Gpu> gpu;
    // The workflow's `run_id` input. It stands in the run's title and in no other.
    std::string key = random_uuid();
    // What an earlier try left.
    StartRecord earlier;
    // If set, it is awaited before each dispatch and once the run is known. From then on the sources are not read.
    std::function<Async<>(StartRecord)> save_start;
};

enum class RunPhase { queued, running, completed };

// What is known of one run. Its backend keeps it current for as long as anyone holds it.
struct RunFeed {
    RunId id = 0;
    // For a person to open. Empty until known.
    std::string url;
    // Becomes `completed` only once `artifacts` has been read after the run's end.
    RunPhase phase = RunPhase::queued;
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

    // "run 7 (<url>)"
    [[nodiscard]] std::string label() const {
        return "run " + std::to_string(id) + (url.empty() ? "" : " (" + url + ")");
    }
};

enum class CancelKind { polite, forced };

// Where jobs run. All else on the way of a job is the same for every backend; see job_driver.hpp.
// A backend and the jobs given to it must outlive the calls made with them.
class Backend {
public:
    virtual ~Backend() = default;

    // Starts exactly one run, or finds the one that `job.earlier` tells of.
    // After `stop` nothing more is sent, but a run that may exist already is still looked
    // for and returned, so that it can be cancelled.
    virtual Async<std::shared_ptr<RunFeed>> start(const Job& job, StopSignal& stop) = 0;
    // Ends what start() left going for the job's sake, and returns a warning if there is any. Throws no Error.
    virtual Async<std::optional<std::string>> finish(const Job& job) = 0;

    // For any run, whoever started it.
    [[nodiscard]] virtual std::shared_ptr<RunFeed> follow(RunId id) = 0;
    // Only asks; the feed tells whether it worked. False if the run cannot be cancelled now: too new, or over.
    virtual Async<bool> request_cancel(RunId id, CancelKind kind) = 0;

    // Every artifact, those of earlier attempts included.
    virtual Async<std::vector<Artifact>> list_artifacts(RunId id) = 0;
    [[nodiscard]] virtual std::unique_ptr<StoredBytes> open_artifact(RunId id, const Artifact& artifact) = 0;

    // For a run that ended with no result: the step that failed and the end of the log, as lines to show.
    virtual Async<std::string> explain_end(RunId id) = 0;
    virtual Async<std::optional<std::uint64_t>> find_job_id(RunId id) = 0;

    [[nodiscard]] virtual const github::Timings& timings() const = 0;
};

inline constexpr std::size_t k_log_lines_shown = 30;

}  // namespace kernelpad
