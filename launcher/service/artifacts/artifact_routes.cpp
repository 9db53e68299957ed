#include "launcher/service/artifacts/artifact_routes.hpp"

#include <fmt/core.h>

#include "common/text/text.hpp"
#include "launcher/service/artifacts/artifact_library.hpp"

namespace kernelpad::service {
namespace {

class ArtifactRoutes {
public:
    ArtifactRoutes(Backend* github, FindJobRun find_job_run, fs::path spool_folder)
        : m_github(github), m_find_job_run(std::move(find_job_run)), m_library(std::move(spool_folder)) {}

    Async<http::Reply> get_index(Call& call) {
        const std::optional<RunKey> run = co_await find_run(call);
        if (!run) {
            co_return json_text_reply(R"({"artifacts":[]})");
        }
        const std::shared_ptr<const RunIndex> index = co_await m_library.index(*run);
        co_return json_text_reply(index->text);
    }

    Async<http::Reply> list_files(Call& call) {
        const RunKey run = co_await require_run(call);
        const std::shared_ptr<const OpenArtifact> artifact = co_await m_library.open(run, call.path.at("name"));
        co_return json_text_reply(artifact->listing());
    }

    Async<http::Reply> get_file(Call& call) {
        const RunKey run = co_await require_run(call);
        const std::string& path = call.path.at("path");
        http::Reply reply = co_await m_library.read_file(run, call.path.at("name"), path);
        // A submission wrote it. Whatever its name says, a browser is only to save it.
        reply.response.headers.set("Content-Type", "application/octet-stream");
        reply.response.headers.set("Content-Disposition", attachment_named(split(path, '/').back()));
        co_return reply;
    }

private:
    // Nothing for a job that has no run yet.
    Async<std::optional<RunKey>> find_run(const Call& call) const {
        const auto job_id = call.path.find("id");
        if (job_id == call.path.end()) {
            co_return github_run(call.path.at("run"));
        }
        const RunHandle run = co_await m_find_job_run(job_id->second);
        if (!run.id) {
            co_return std::nullopt;
        }
        if (run.backend == nullptr) {
            throw not_set_up(run.is_local ? "local jobs" : "GitHub");
        }
        co_return RunKey{run.backend, *run.id, run.is_over};
    }

    Async<RunKey> require_run(const Call& call) const {
        const std::optional<RunKey> run = co_await find_run(call);
        if (!run) {
            throw http::Refusal(404, "the job has no run, and so no artifacts");
        }
        co_return *run;
    }

    [[nodiscard]] RunKey github_run(const std::string& text) const {
        const std::optional<RunId> id = parse_number<RunId>(text);
        if (!id) {
            throw bad_input(fmt::format("'{}' is no run id", text), "give the number at the end of the run's URL");
        }
        if (m_github == nullptr) {
            throw not_set_up("GitHub");
        }
        return {m_github, *id};
    }

    static http::Refusal not_set_up(std::string_view what) {
        return {404, fmt::format("the run cannot be read: this service is not set up for {}", what)};
    }

    Backend* m_github;
    FindJobRun m_find_job_run;
    ArtifactLibrary m_library;
};

}  // namespace

void add_artifact_routes(Router& router, Backend* github, FindJobRun find_job_run, fs::path spool_folder) {
    const auto routes = std::make_shared<ArtifactRoutes>(github, std::move(find_job_run), std::move(spool_folder));
    for (const std::string index : {"/v1/runs/{run}/artifacts", "/v1/jobs/{id}/artifacts"}) {
        router.add("GET", index, [routes](Call& call) { return routes->get_index(call); });
        router.add("GET", index + "/{name}/files", [routes](Call& call) { return routes->list_files(call); });
        router.add("GET", index + "/{name}/files/{path...}", [routes](Call& call) { return routes->get_file(call); });
    }
}

}  // namespace kernelpad::service
