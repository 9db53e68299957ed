#include "launcher/service/store/job_record.hpp"

#include "common/json/keys.hpp"

namespace kernelpad::service {

static void declare(Keys& keys, JobEvent& event) {
    std::string status = event.progress.words();
    keys.require("state", event.state);
    keys.add("status", status);
    keys.require("at", event.at);
    keys.add("phase", event.progress.phase);
    keys.add_if_set("detail", event.progress.detail);
    // The first release stored only the words.
    if (keys.lacks("phase")) {
        event.progress =
            status == name_of(event.state) ? Progress{parse_enum<Phase>(status)} : Progress{Phase::other, status};
    }
}

static void declare(Keys& keys, DiscardedRun& run) {
    keys.add("machine", run.machine);
    keys.require("speed", run.speed);
    keys.require("run_id", run.run);
    keys.add("run_url", run.url);
    keys.require("at", run.at);
}

static void declare(Keys& keys, JobRecord& record) {
    bool is_local = record.is_local();
    WallTime expiry = record.expires_at.value_or(WallTime());
    keys.require("id", record.id);
    keys.require("page_token", record.page_token);
    keys.add("gpu", record.gpu);
    keys.require("local", is_local);
    keys.add("backend", record.backend);
    keys.require("mode", record.mode);
    keys.add("task", record.task);
    keys.add("user", record.user);
    keys.add_if_set("from_submitter", record.is_from_submitter);
    keys.add("config_bytes", record.config_bytes);
    keys.add("warnings", record.warnings);
    keys.add("queue_timeout", record.queue_timeout);
    keys.add("run_timeout", record.run_timeout);
    keys.add("lookup_job_id", record.wants_job_id);
    keys.add_if_set("private_key", record.private_key);
    keys.add("run_id", record.start.run);
    keys.add("run_url", record.start.url);
    keys.add_if_set("sends", record.start.sends);
    keys.add_if_set("sent_at", record.sent_at);
    keys.add_if_set("being_recalled", record.is_being_recalled);
    keys.add_if_set("recalls", record.recalls);
    keys.add("discarded_runs", record.discarded_runs, !record.discarded_runs.empty());
    keys.add("cancel_requested", record.is_cancel_requested);
    keys.add("history", record.history);
    keys.add("score", record.score_seconds);
    keys.add_if_set("verdict", record.verdict);
    keys.add_if_set("outcome", record.outcome);
    keys.add_if_set("expires_at", expiry);
    keys.add_if_set("machine", record.machine);
    if (keys.lacks("backend")) {
        record.backend = is_local ? k_local_backend : k_github_backend;
    }
    if (!record.expires_at && expiry != WallTime()) {
        record.expires_at = expiry;
    }
}

json::object to_json(const JobRecord& record) {
    return write_keys(record);
}

JobRecord job_record_from_json(const json::value& value) {
    const Fields fields(value, "a stored job");
    auto record = read_keys<JobRecord>(fields);
    if (record.history.empty()) {
        throw fields.error("history", "is empty");
    }
    return record;
}

}  // namespace kernelpad::service
