#include "launcher/service/http/job_view.hpp"

#include "launcher/service/machines/machine_view.hpp"
#include "launcher/service/store/file_urls.hpp"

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

void add_public_members(const RouteContext& context, const JobRecord& job, bool is_current, json::object& view) {
    view["state"] = name_of(job.state());
    view["phase"] = name_of(job.history.back().progress.phase);
    view["status"] = without_file_urls(job.history.back().progress.words());
    view["position"] = is_current ? json_or_null(context.jobs.position_of(job.id)) : json::value();
    view["gpu"] = job.gpu;
    view["local"] = job.is_local();
    view["mode"] = name_of(job.mode);
    view["task"] = text_or_null(job.task);
    view["user"] = text_or_null(job.user);
    view["run"] =
        job.start.run ? json::value{{"id", *job.start.run}, {"html_url", text_or_null(job.start.url)}} : json::value();
    view["machine"] = text_or_null(job.verdict ? job.machine : "");
    view["discarded_runs"] = discarded_runs_view(job);
    view["cancel_requested"] = job.is_cancel_requested;
    view["created_at"] = time_of(job, JobState::accepted);
    view["queued_at"] = time_of(job, JobState::queued);
    view["started_at"] = time_of(job, JobState::running);
    view["finished_at"] = time_of(job, JobState::finished);
    view["expires_at"] = job.expires_at ? json::value(format_precise_time(*job.expires_at)) : json::value();
    view["verdict"] = verdict_of(job);
    view["outcome"] = job.outcome ? json::value(name_of(*job.outcome)) : json::value();
    view["score"] = json_or_null(job.score_seconds);
}

json::value trouble_of(const RouteContext& context, const JobRecord& job) {
    Backend* backend = job.verdict ? nullptr : context.find_backend(job.backend);
    const std::optional<Error> trouble = backend != nullptr ? backend->known_trouble() : std::nullopt;
    return trouble ? json::value(trouble->what()) : json::value();
}

// The link is looked up each time, because the profile may have been deleted since the result was stored.
json::value profile_url_of(const RouteContext& context, const JobRecord& job) {
    const Share* share = job.verdict ? context.shares.find(profile_token(job)) : nullptr;
    return share != nullptr ? json::value(context.links.page(share->token)) : json::value();
}

json::object api_view(const RouteContext& context, const JobRecord& job, bool is_current) {
    json::object view{{"id", job.id}, {"page_url", context.links.page(job.page_token)}};
    add_public_members(context, job, is_current, view);
    return view;
}

json::object page_view(const RouteContext& context, const JobRecord& job, bool is_current) {
    if (job.mode == Mode::private_) {
        return {{"state", name_of(job.state())}, {"mode", name_of(job.mode)}, {"verdict", verdict_of(job)}};
    }
    json::object view{{"perfetto_ui", context.links.perfetto_ui},
                      {"profile_url", profile_url_of(context, job)},
                      {"trouble", is_current ? trouble_of(context, job) : json::value()}};
    add_public_members(context, job, is_current, view);
    return view;
}

}  // namespace

json::object view_of(const RouteContext& context, const JobRecord& job, WithResult with_result, bool is_current) {
    return with_result == WithResult::for_page ? page_view(context, job, is_current)
                                               : api_view(context, job, is_current);
}

void append_view(JobText& text, const json::object& view, const StoredJob& job, WithResult with_result) {
    if (with_result == WithResult::no || (with_result == WithResult::for_page && job.record.mode == Mode::private_)) {
        text.append(write_json(view));
    } else {
        text.append_with_result(view, job);
    }
}

http::Reply job_reply(const RouteContext& context, const StoredJob& job, WithResult with_result, int status) {
    JobText text(context.store);
    append_view(text, view_of(context, job.record, with_result), job, with_result);
    return std::move(text).as_json_reply(status);
}

}  // namespace kernelpad::service
