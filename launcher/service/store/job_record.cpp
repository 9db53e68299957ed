#include "launcher/service/store/job_record.hpp"

#include "common/json/fields.hpp"

namespace kernelpad::service {
namespace {

json::value stored_seconds(const std::optional<std::chrono::seconds>& span) {
    return span ? json::value(span->count()) : json::value();
}

std::optional<std::chrono::seconds> find_seconds(const Fields& fields, std::string_view key) {
    const std::optional<std::int64_t> count = fields.find<std::int64_t>(key);
    return count ? std::optional(std::chrono::seconds(*count)) : std::nullopt;
}

WallTime stored_time(const Fields& fields, std::string_view key) {
    const std::optional<WallTime> time = parse_time(fields.get<std::string>(key));
    if (!time) {
        throw fields.error(key, "is no time");
    }
    return *time;
}

json::object event_json(const JobEvent& event) {
    return {{"state", name_of(event.state)}, {"status", event.status}, {"at", format_precise_time(event.at)}};
}

}  // namespace

json::object to_json(const JobRecord& record) {
    const github::Sends& sends = record.start.sends;
    json::object object{
        {"id", record.id},
        {"page_token", record.page_token},
        {"gpu", record.gpu},
        {"local", record.is_local},
        {"mode", name_of(record.mode)},
        {"task", record.task},
        {"user", record.user},
        {"config_bytes", record.config_bytes},
        {"warnings", json_array(record.warnings)},
        {"queue_timeout", stored_seconds(record.queue_timeout)},
        {"run_timeout", stored_seconds(record.run_timeout)},
        {"lookup_job_id", record.wants_job_id},
        {"run_id", json_or_null(record.start.run)},
        {"run_url", record.start.url},
        {"cancel_requested", record.is_cancel_requested},
        {"history", json_array(record.history, event_json)},
        {"score", json_or_null(record.score_seconds)},
    };
    if (sends.count > 0) {
        object["sends"] = {{"count", sends.count},
                           {"first_at", format_precise_time(sends.first_at)},
                           {"last_at", format_precise_time(sends.last_at)},
                           {"accepted", sends.is_accepted}};
    }
    if (record.verdict) {
        object["verdict"] = name_of(*record.verdict);
    }
    if (record.expires_at) {
        object["expires_at"] = format_precise_time(*record.expires_at);
    }
    return object;
}

JobRecord job_record_from_json(const json::value& value) {
    const Fields fields(value, "a stored job");
    JobRecord record{
        .id = fields.get<std::string>("id"),
        .page_token = fields.get<std::string>("page_token"),
        .gpu = fields.text("gpu"),
        .is_local = fields.get<bool>("local"),
        .mode = parse_enum<Mode>(fields.text("mode")),
        .task = fields.text("task"),
        .user = fields.text("user"),
        .config_bytes = fields.get<std::uint64_t>("config_bytes"),
        .warnings = fields.get<std::vector<std::string>>("warnings"),
        .queue_timeout = find_seconds(fields, "queue_timeout"),
        .run_timeout = find_seconds(fields, "run_timeout"),
        .wants_job_id = fields.get<bool>("lookup_job_id"),
        .start = {.run = fields.find<std::uint64_t>("run_id"), .url = fields.text("run_url")},
        .is_cancel_requested = fields.get<bool>("cancel_requested"),
        .verdict = find_enum<Verdict>(fields.text("verdict")),
        .score_seconds = fields.find<double>("score"),
        .expires_at = parse_time(fields.text("expires_at")),
    };
    if (const std::optional<Fields> sends = fields.find_object("sends")) {
        record.start.sends = {.count = static_cast<int>(sends->get<std::int64_t>("count")),
                              .first_at = stored_time(*sends, "first_at"),
                              .last_at = stored_time(*sends, "last_at"),
                              .is_accepted = sends->get<bool>("accepted")};
    }
    for (const Fields& event : fields.objects("history")) {
        record.history.push_back({.state = parse_enum<JobState>(event.text("state")),
                                  .status = event.text("status"),
                                  .at = stored_time(event, "at")});
    }
    if (record.history.empty()) {
        throw fields.error("history", "is empty");
    }
    return record;
}

}  // namespace kernelpad::service
