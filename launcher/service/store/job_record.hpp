#pragma once

#include <array>
#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "launcher/launch/backend.hpp"
#include "launcher/service/store/token.hpp"

namespace kernelpad::service {

enum class JobState { accepted, queued, running, finished };

// One step of a job. Its place in the job's history, from 1, is its id among the server-sent events.
struct JobEvent {
    JobState state = JobState::accepted;
    Progress progress;
    WallTime at;
};

// All that is kept of a job, but for its config and its result, which are large.
struct JobRecord {
    // Also the key in its run's title.
    std::string id;
    // The secret in its page's address.
    std::string page_token;
    std::string gpu;
    std::string backend;
    Mode mode = Mode::test;
    // Both may be empty, and are a user's text.
    std::string task;
    std::string user;
    // See Owner.
    bool is_from_submitter = false;
    std::uint64_t config_bytes = 0;
    // About the config, for the result.
    std::vector<std::string> warnings;

    std::optional<std::chrono::seconds> queue_timeout;
    std::optional<std::chrono::seconds> run_timeout;
    bool wants_job_id = false;
    // Opens a private job's result, and is erased once that is stored.
    std::string private_key;

    StartRecord start;
    bool is_cancel_requested = false;
    // Never empty, and its states never go back.
    std::vector<JobEvent> history;

    // Once it is finished.
    std::optional<Verdict> verdict;
    std::optional<double> score_seconds;
    std::optional<WallTime> expires_at;

    [[nodiscard]] JobState state() const { return history.back().state; }
    [[nodiscard]] Owner owner() const { return {.user = user, .is_submitter = is_from_submitter}; }
    // To that user's `submit` token. A private job that an admin ran for them could give its secret seed away.
    [[nodiscard]] bool is_open_to(std::string_view name) const {
        return name == user && (is_from_submitter || mode != Mode::private_);
    }
    // The key `local` of the API and of stored records.
    [[nodiscard]] bool is_local() const { return backend == k_local_backend; }
};

// As stored. Keys are only ever added.
[[nodiscard]] json::object to_json(const JobRecord& record);
[[nodiscard]] JobRecord job_record_from_json(const json::value& value);

}  // namespace kernelpad::service

template <>
struct kernelpad::EnumNames<kernelpad::service::JobState> {
    static constexpr std::string_view noun = "state";
    static constexpr std::array names{"accepted", "queued", "running", "finished"};
};
