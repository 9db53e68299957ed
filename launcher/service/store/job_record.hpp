#pragma once

#include <array>
#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "common/job/summary.hpp"
#include "launcher/launch/backend.hpp"
#include "launcher/service/store/machine_run.hpp"
#include "launcher/service/store/token.hpp"

namespace kernelpad::service {

enum class JobState { accepted, queued, running, finished };

// One step of a job. Its place in the job's history, from 1, is its id among the server-sent events.
struct JobEvent {
    JobState state = JobState::accepted;
    Progress progress;
    WallTime at;
};

// All that is stored of a job, except for its config and its result, which are large.
struct JobRecord {
    // The id is also put into the title of the job's run.
    std::string id;
    // This is the secret in the address of the job's page.
    std::string page_token;
    std::string gpu;
    std::string backend;
    Mode mode = Mode::test;
    // The task and the user may be empty, and are text that a user chose.
    std::string task;
    std::string user;
    // See Owner.
    bool is_from_submitter = false;
    std::uint64_t config_bytes = 0;
    // These warnings about the config are added to the result.
    std::vector<std::string> warnings;

    std::optional<std::chrono::seconds> queue_timeout;
    std::optional<std::chrono::seconds> run_timeout;
    bool wants_job_id = false;
    // The key opens a private job's result, and is erased once that is stored.
    std::string private_key;

    StartRecord start;
    // This is when the job was last sent to its backend.
    std::optional<WallTime> sent_at;
    bool is_cancel_requested = false;
    // The service is cancelling the job's queued run, in order to send the job again.
    bool is_being_recalled = false;
    // This many earlier runs of the job were cancelled in that way.
    std::uint64_t recalls = 0;
    // After each of these the job was measured again, up to k_most_measurements.
    std::vector<DiscardedRun> discarded_runs;
    // The history is never empty, and a later event never has an earlier state.
    std::vector<JobEvent> history;

    // These are set once the job is finished.
    std::optional<Verdict> verdict;
    std::optional<JobOutcome> outcome;
    std::optional<double> score_seconds;
    std::optional<WallTime> expires_at;
    // This is empty if no runner gave a result.
    std::string machine;

    [[nodiscard]] JobState state() const { return history.back().state; }
    [[nodiscard]] Owner owner() const { return {.user = user, .is_submitter = is_from_submitter}; }
    // Tells whether that user's `submit` token may see the job. It may not see a private job that an admin ran in the
    // user's name, since that could give the secret seed away.
    [[nodiscard]] bool is_open_to(std::string_view name) const {
        return name == user && (is_from_submitter || mode != Mode::private_);
    }
    // This is the value of the key `local` in the API and in stored records.
    [[nodiscard]] bool is_local() const { return backend == k_local_backend; }
    // Each GPU has a queue, and local jobs have the one called "".
    [[nodiscard]] std::string queue_name() const { return is_local() ? "" : gpu; }
};

// These two write and read the stored form. Keys may be added to it, but never removed.
[[nodiscard]] json::object to_json(const JobRecord& record);
[[nodiscard]] JobRecord job_record_from_json(const json::value& value);

}  // namespace kernelpad::service

template <>
struct kernelpad::EnumNames<kernelpad::service::JobState> {
    static constexpr std::string_view noun = "state";
    static constexpr std::array names{"accepted", "queued", "running", "finished"};
};
