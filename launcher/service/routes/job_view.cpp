#include "launcher/service/routes/job_view.hpp"

namespace kernelpad::service {
namespace {

json::value text_or_null(const std::string& text) {
    return text.empty() ? json::value() : json::value(text);
}

json::value verdict_of(const JobRecord& job) {
    return job.verdict ? json::value(name_of(*job.verdict)) : json::value();
}

json::value time_of(const JobRecord& job, JobState state) {
    const auto event = std::ranges::find(job.history, state, &JobEvent::state);
    return event == job.history.end() ? json::value() : json::value(format_precise_time(event->at));
}

void add_public_members(const JobRecord& job, json::object& view) {
    view["state"] = name_of(job.state());
    view["phase"] = name_of(job.history.back().progress.phase);
    view["status"] = job.history.back().progress.words();
    view["gpu"] = job.gpu;
    view["local"] = job.is_local();
    view["mode"] = name_of(job.mode);
    view["task"] = text_or_null(job.task);
    view["user"] = text_or_null(job.user);
    view["run"] =
        job.start.run ? json::value{{"id", *job.start.run}, {"html_url", text_or_null(job.start.url)}} : json::value();
    view["cancel_requested"] = job.is_cancel_requested;
    view["created_at"] = time_of(job, JobState::accepted);
    view["queued_at"] = time_of(job, JobState::queued);
    view["started_at"] = time_of(job, JobState::running);
    view["finished_at"] = time_of(job, JobState::finished);
    view["expires_at"] = job.expires_at ? json::value(format_precise_time(*job.expires_at)) : json::value();
    view["verdict"] = verdict_of(job);
    view["score"] = json_or_null(job.score_seconds);
}

// The result is JSON already, and too large to be parsed only to be written again.
std::string with_result_of(const StoredJob& job, const json::object& view) {
    std::string text = write_json(view);
    text.pop_back();
    return text.append(R"(,"result":)").append(job.result ? std::string_view(*job.result) : "null").append("}");
}

}  // namespace

std::string api_view(const StoredJob& job, const Links& links, WithResult with_result) {
    json::object view{{"id", job.record.id}, {"page_url", links.page(job.record.page_token)}};
    add_public_members(job.record, view);
    return with_result == WithResult::no ? write_json(view) : with_result_of(job, view);
}

std::string page_view(const StoredJob& job, const Links& links) {
    const JobRecord& record = job.record;
    if (record.mode == Mode::private_) {
        return write_json(
            {{"state", name_of(record.state())}, {"mode", name_of(record.mode)}, {"verdict", verdict_of(record)}});
    }
    json::object view{{"perfetto_ui", links.perfetto_ui}};
    add_public_members(record, view);
    return with_result_of(job, view);
}

}  // namespace kernelpad::service
