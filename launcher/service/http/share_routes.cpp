#include <fmt/core.h>

#include "common/base/encoding.hpp"
#include "common/text/text.hpp"
#include "common/trace/trace_id.hpp"
#include "launcher/service/http/job_view.hpp"
#include "launcher/service/http/pages.hpp"
#include "launcher/service/store/user_quota.hpp"
#include "launcher/traces/viewed_trace.hpp"

namespace kernelpad::service {
namespace {

// The page finds its data and assets by relative addresses, which need the final slash.
Async<http::Reply> redirect_to_page(Call& call) {
    http::Reply reply{.response = {.status = 308}};
    reply.response.headers.set("Location", percent_encode(call.path["token"]) + "/");
    co_return reply;
}

Async<http::Reply> get_page(const RouteContext& context, Call& call) {
    try {
        co_await context.require_job(JobKey::page_token, call.path["token"], WithResult::no);
    } catch (const DeletedJob&) {
        co_return deleted_page();
    } catch (const http::Refusal&) {
        co_return missing_page();
    }
    co_return job_page();
}

Async<http::Reply> get_page_data(const RouteContext& context, Call& call) {
    const StoredJob job = co_await context.require_job(JobKey::page_token, call.path["token"], WithResult::for_page);
    co_return job_reply(context, job, WithResult::for_page);
}

// Links are public, so their readers may not crowd out the API's clients.
Async<http::Reply> get_page_events(const RouteContext& context, Call& call) {
    const StoredJob job = co_await context.require_job(JobKey::page_token, call.path["token"], WithResult::no);
    Semaphore::Permit permit = context.page_stream_permits.try_acquire();
    if (!permit) {
        throw http::Refusal(429, "too many pages are following their jobs", "", std::chrono::seconds(10));
    }
    http::Reply reply = event_stream(context, call, job.record, WithResult::for_page);
    reply.permit = std::move(permit);
    co_return reply;
}

Async<http::Reply> get_shared_file(const RouteContext& context, Call& call) {
    const std::string& name = call.path["file"];
    http::Reply reply{.file = context.shares.open_file(call.path["token"], name)};
    if (reply.file) {
        reply.permit = context.require_file_permit();
        reply.response.headers.set("Content-Type", "application/octet-stream");
        reply.response.headers.set("Content-Disposition", attachment_named(name));
    } else {
        reply = problem_reply({404, "there is no such file, or its link has expired"});
    }
    // The Perfetto UI fetches it from its own origin. The link itself is the only credential.
    reply.response.headers.set("Access-Control-Allow-Origin", "*");
    co_return reply;
}

// A slow disk must not hold up the event loop, so each part of the body is written on another thread.
Async<> save_body(const RouteContext& context, http::RequestBody& body, fs::path path, std::uint64_t limit) {
    AtomicFile file(std::move(path));
    std::string part;
    const std::function<void()> write = [&] {
        context.data.require_room(part.size());
        part.empty() ? file.commit() : file.write(part);
    };
    do {
        part = co_await body.read_part(limit);
        co_await in_background(write);
    } while (!part.empty());
}

Async<http::Reply> post_trace(const RouteContext& context, Call& call) {
    const std::uint64_t limit = context.shares.size_limit();
    const auto announced = parse_number<std::uint64_t>(call.request.headers.text("Content-Length"));
    const std::uint64_t expected = announced <= limit ? announced.value_or(0) : 0;
    const Owner owner = call.caller.owner_for(call.find_query("user").value_or(""));
    context.shares.require_quota(expected);
    co_await require_byte_quota(context.store, context.options, owner, expected);
    const Semaphore::Permit permit = context.require_file_permit();
    TempDir draft = context.shares.draft(expected);
    const fs::path upload = draft.path() / "upload";
    co_await save_body(context, call.body, upload, limit);
    context.require_valid(call.caller);

    ViewedTrace trace;
    std::string usual_name;
    const std::function<void()> check = [&] {
        trace = inspect_trace(upload);
        usual_name = require_trace(upload);
    };
    try {
        co_await in_background(check);
    } catch (const Error& error) {
        throw bad_input(
            "the body is no trace: " + replace_all(error.what(), upload.native(), "it"),
            error.hint().empty() ? "send trace event JSON or a Perfetto trace, plain or gzip" : error.hint());
    }
    const std::string name = shared_file_name(
        owner.user, call.find_query("trace_id").value_or(trace.id.value_or(tracing::expand_trace_id("{uuid}", 0))),
        call.find_query("name").value_or(usual_name));
    const std::function<void()> rename = [&] { fs::rename(upload, draft.path() / name); };
    co_await in_background(rename);

    const Share share = co_await context.shares.publish(std::move(draft), new_token(), owner);
    const std::string url = context.links.file(share.token, name);
    co_return json_reply(json::object{{"id", share.token},
                                      {"url", url},
                                      {"perfetto_url", context.links.perfetto(url, trace.focus)},
                                      {"expires_at", format_precise_time(share.expires_at)}},
                         201);
}

Async<http::Reply> delete_trace(const RouteContext& context, Call& call) {
    const Share* share = context.shares.find(call.path["id"]);
    // Anyone with the link knows the id.
    bool was_kept = share != nullptr && (call.caller.is_admin() || share->user == call.caller.user);
    if (was_kept) {
        was_kept = co_await context.shares.withdraw(call.path["id"]);
    }
    if (!was_kept) {
        throw http::Refusal(404, "there is no such trace, or it has expired");
    }
    co_return http::Reply{.response = {.status = 204}};
}

}  // namespace

void add_share_routes(Router& router, const RouteContext& context) {
    router.add("GET", "/s/{token}", redirect_to_page);
    router.add("GET", "/s/{token}/", std::bind_front(get_page, context));
    router.add("GET", "/s/{token}/job.json", std::bind_front(get_page_data, context));
    router.add("GET", "/s/{token}/events", std::bind_front(get_page_events, context));
    router.add("GET", "/s/{token}/{file}", std::bind_front(get_shared_file, context));
    router.add("POST", "/v1/traces", std::bind_front(post_trace, context), Role::submit);
    router.add("DELETE", "/v1/traces/{id}", std::bind_front(delete_trace, context), Role::submit);
}

}  // namespace kernelpad::service
