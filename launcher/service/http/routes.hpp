#pragma once

#include "launcher/backends/github/github_backend.hpp"
#include "launcher/service/http/job_text.hpp"
#include "launcher/service/http/router.hpp"
#include "launcher/service/jobs/jobs.hpp"

namespace kernelpad::service {

// The answer to the link of a job that someone deleted before it expired.
struct DeletedJob : http::Refusal {
    DeletedJob() : Refusal(404, "the job was deleted") {}
};

// The parts of the service that the routes use. All of them outlive the router.
struct RouteContext {
    const Options& options;
    const Links& links;
    const DataFolder& data;
    Store& store;
    Jobs& jobs;
    Shares& shares;
    const Backends& backends;
    Tokens& tokens;
    // These limit how many pages may follow their jobs, and how many files clients may hold open.
    Semaphore& page_stream_permits;
    Semaphore& file_permits;

    // Returns null if the service was started without that backend.
    [[nodiscard]] Backend* find_backend(std::string_view name) const {
        const auto entry = backends.find(name);
        return entry != backends.end() ? entry->second.backend.get() : nullptr;
    }
    [[nodiscard]] GitHubBackend* github() const { return dynamic_cast<GitHubBackend*>(find_backend(k_github_backend)); }

    // Throws a 404 if there is no such job, or if it has expired. For a page's token, that may be a DeletedJob.
    Async<StoredJob> require_job(JobKey key, std::string value, WithResult with_result) const;
    // Finds the job that the path's {id} names. It also throws a 404 if the caller may not see that job.
    Async<StoredJob> require_callers_job(const Call& call, WithResult with_result) const;
    // Throws a 401 if the token was revoked while the request's body was arriving.
    void require_valid(const Token& caller) const;
    // Throws Declined if clients hold too many files open.
    [[nodiscard]] Semaphore::Permit require_file_permit() const;

    // Returns the reasons why the service cannot carry out jobs now.
    Async<std::vector<std::string>> check_health() const;
    // Tells which jobs those reasons hold up: "all", "github", or "queues" if each reason names its own.
    [[nodiscard]] std::string_view scope_of(const std::vector<std::string>& troubles) const;
};

// /v1/jobs
void add_job_routes(Router& router, const RouteContext& context);
// /v1/jobs/{id}/artifacts and /v1/runs/{run}/artifacts
void add_artifact_routes(Router& router, const RouteContext& context);
// /v1/tokens
void add_token_routes(Router& router, const RouteContext& context);
// /v1/gpus and /v1/queues
void add_gpu_routes(Router& router, const RouteContext& context);
// /s and /v1/traces
void add_share_routes(Router& router, const RouteContext& context);
// /webhooks/github
void add_webhook_route(Router& router, const RouteContext& context);
// /healthz, /readyz, /metrics and /openapi.json
void add_operator_routes(Router& router, const RouteContext& context, const http::Server& server);

}  // namespace kernelpad::service
