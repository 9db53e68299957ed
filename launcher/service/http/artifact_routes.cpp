#include <fmt/core.h>

#include "common/text/text.hpp"
#include "launcher/artifacts/artifact_index.hpp"
#include "launcher/service/http/artifact_cache.hpp"
#include "launcher/service/http/routes.hpp"
#include "launcher/service/share/local_paths.hpp"

namespace kernelpad::service {
namespace {

using SharedCache = std::shared_ptr<ArtifactCache>;

RunKey run_on(const RouteContext& context, std::string_view backend, RunId id, bool is_over) {
    if (context.find_backend(backend) == nullptr) {
        throw http::Refusal(404, fmt::format("the run cannot be read: this service is not set up for {}", backend));
    }
    return {context.find_backend(backend), id, is_over};
}

// Returns nothing for a job that has no run yet.
Async<std::optional<RunKey>> find_run(const RouteContext& context, Call& call) {
    if (call.path.contains("id")) {
        const StoredJob job = co_await context.require_callers_job(call, WithResult::no);
        const JobRecord& record = job.record;
        co_return record.start.run
            ? std::optional(run_on(context, record.backend, *record.start.run, record.verdict.has_value()))
            : std::nullopt;
    }
    const std::optional<RunId> id = parse_number<RunId>(call.path["run"]);
    if (!id) {
        throw bad_input(fmt::format("'{}' is no run id", call.path["run"]),
                        "give the number at the end of the run's URL");
    }
    co_return run_on(context, k_github_backend, *id, false);
}

Async<RunKey> require_run(const RouteContext& context, Call& call) {
    const std::optional<RunKey> run = co_await find_run(context, call);
    if (!run) {
        throw http::Refusal(404, "the job has no run, and so no artifacts");
    }
    co_return *run;
}

Async<http::Reply> get_index(const RouteContext& context, const SharedCache& cache, Call& call) {
    const std::optional<RunKey> run = co_await find_run(context, call);
    if (!run) {
        co_return json_text_reply(R"({"artifacts":[]})");
    }
    const std::shared_ptr<const RunIndex> index = co_await cache->index(*run);
    if (run->backend == context.find_backend(k_local_backend)) {
        const StoredJob job = co_await context.require_callers_job(call, WithResult::no);
        std::vector<Artifact> artifacts = index->artifacts;
        link_local_artifacts(artifacts, job.record, context.links);
        co_return json_reply(index_to_json(artifacts));
    }
    co_return shared_json_reply(std::shared_ptr<const std::string>(index, &index->text));
}

Async<http::Reply> list_files(const RouteContext& context, const SharedCache& cache, Call& call) {
    const RunKey run = co_await require_run(context, call);
    const std::shared_ptr<const CachedArtifact> artifact = co_await cache->open(run, call.path["name"]);
    co_return shared_json_reply(std::shared_ptr<const std::string>(artifact, &artifact->listing));
}

// A submission wrote the bytes. Whatever their name says, a browser is only to save them.
http::Reply as_attachment(http::Reply reply, std::string_view name) {
    reply.response.headers.set("Content-Type", "application/octet-stream");
    reply.response.headers.set("Content-Disposition", attachment_named(name));
    return reply;
}

Async<http::Reply> get_zip(const RouteContext& context, const SharedCache& cache, Call& call) {
    const RunKey run = co_await require_run(context, call);
    http::Reply reply = co_await cache->read_zip(run, call.path["name"]);
    co_return as_attachment(std::move(reply), call.path["name"] + ".zip");
}

Async<http::Reply> get_file(const RouteContext& context, const SharedCache& cache, Call& call) {
    const RunKey run = co_await require_run(context, call);
    const std::string& path = call.path["path"];
    http::Reply reply = co_await cache->read_file(run, call.path["name"], path);
    co_return as_attachment(std::move(reply), split(path, '/').back());
}

}  // namespace

void add_artifact_routes(Router& router, const RouteContext& context) {
    const auto cache = std::make_shared<ArtifactCache>(context.data.scratch());
    const auto add = [&](const std::string& index, Role role) {
        router.add("GET", index, std::bind_front(get_index, context, cache), role);
        router.add("GET", index + "/{name}/files", std::bind_front(list_files, context, cache), role);
        router.add("GET", index + "/{name}/files/{path...}", std::bind_front(get_file, context, cache), role);
    };
    add("/v1/runs/{run}/artifacts", Role::admin);
    add("/v1/jobs/{id}/artifacts", Role::submit);
    router.add("GET", "/v1/jobs/{id}/artifacts/{name}/zip", std::bind_front(get_zip, context, cache), Role::submit);
}

}  // namespace kernelpad::service
