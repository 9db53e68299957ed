#include "github/runs.hpp"

#include <fmt/format.h>

#include "common/json/fields.hpp"
#include "github/paging.hpp"

namespace kernelpad::github {
namespace {

Run::Status status_named(std::string_view name) {
    if (name == "completed") {
        return Run::Status::completed;
    }
    return name == "in_progress" ? Run::Status::in_progress : Run::Status::waiting;
}

}  // namespace

Run run_from_json(const Fields& fields) {
    Run run{.id = fields.get<std::uint64_t>("id"),
            .attempt = fields.get_or<std::uint64_t>("run_attempt", 1),
            .title = fields.get_or("display_title", fields.text("name")),
            .status = status_named(fields.text("status")),
            .conclusion = fields.text("conclusion"),
            .html_url = fields.get<std::string>("html_url"),
            .head_branch = fields.text("head_branch"),
            .head_sha = fields.text("head_sha"),
            .created_at = parse_time(fields.text("created_at")),
            .started_at = parse_time(fields.text("run_started_at"))};
    run.repo_url = run.html_url.substr(0, run.html_url.rfind("/actions/runs/"));
    if (const std::optional<Fields> repository = fields.find_object("repository")) {
        run.repo = repository->text("full_name");
        run.repo_url = repository->get_or("html_url", run.repo_url);
    }
    return run;
}

Async<Run> get_run(Client& client, std::uint64_t id) {
    const Purpose purpose{fmt::format("read run {} of {}", id, client.options().repo)};
    const std::shared_ptr<const Document> document = co_await client.get(fmt::format("actions/runs/{}", id), purpose);
    co_return run_from_json(Fields(document->body, "run"));
}

Async<std::vector<RunJob>> list_jobs(Client& client, std::uint64_t run_id) {
    const Purpose purpose{fmt::format("list the jobs of run {}", run_id)};
    const json::array items =
        co_await get_all_pages(client, fmt::format("actions/runs/{}/jobs", run_id), "jobs", purpose);
    std::vector<RunJob> jobs;
    for (const json::value& item : items) {
        const Fields fields(item, "job");
        jobs.push_back({.id = fields.get<std::uint64_t>("id"),
                        .name = fields.text("name"),
                        .conclusion = fields.text("conclusion")});
        for (const Fields& step : fields.objects("steps")) {
            jobs.back().steps.push_back({.name = step.text("name"), .conclusion = step.text("conclusion")});
        }
    }
    co_return jobs;
}

Async<std::vector<Artifact>> list_artifacts(Client& client, Run run) {
    const Purpose purpose{fmt::format("list the artifacts of run {}", run.id)};
    const json::array items =
        co_await get_all_pages(client, fmt::format("actions/runs/{}/artifacts", run.id), "artifacts", purpose);
    std::vector<Artifact> artifacts;
    for (const json::value& item : items) {
        artifacts.push_back(with_public_url(artifact_from_json(Fields(item, "artifact")), run));
    }
    co_return artifacts;
}

Artifact with_public_url(Artifact artifact, const Run& run) {
    artifact.public_download_url = fmt::format("{}/actions/runs/{}/artifacts/{}", run.repo_url, run.id, artifact.id);
    return artifact;
}

Async<Page<Run>> list_repository_runs(Client& client, int page) {
    const Purpose purpose{fmt::format("list the runs of {}", client.options().repo)};
    const std::shared_ptr<const Document> document = co_await get_page(client, "actions/runs", page, purpose);
    Page<Run> runs{.has_next = document->has_next_page};
    for (const Fields& item : Fields(document->body, "GitHub's list").objects("workflow_runs")) {
        runs.items.push_back(run_from_json(item));
    }
    co_return runs;
}

Async<Page<RunArtifact>> list_repository_artifacts(Client& client, int page) {
    const Purpose purpose{fmt::format("list the artifacts of {}", client.options().repo)};
    const std::shared_ptr<const Document> document = co_await get_page(client, "actions/artifacts", page, purpose);
    Page<RunArtifact> artifacts{.has_next = document->has_next_page};
    for (const Fields& item : Fields(document->body, "GitHub's list").objects("artifacts")) {
        const std::optional<Fields> run = item.find_object("workflow_run");
        artifacts.items.push_back(
            {.run_id = run ? run->get_or<std::uint64_t>("id", 0) : 0, .artifact = artifact_from_json(item)});
    }
    co_return artifacts;
}

Async<bool> request_cancel(Client& client, std::uint64_t run_id, Cancel kind) {
    const std::string_view verb = kind == Cancel::graceful ? "cancel" : "force-cancel";
    const Call call{.method = "POST",
                    .path = fmt::format("actions/runs/{}/{}", run_id, verb),
                    .purpose = {fmt::format("{} run {}", verb, run_id), "Actions: write"}};
    const http::Response response = co_await client.send(call);
    // A new run's id can answer 404 for a while.
    if (!response.is_success() && response.status != 409 && response.status != 404) {
        throw outage_if_denied(refusal(response, call.purpose));
    }
    co_return response.is_success();
}

}  // namespace kernelpad::github
