#pragma once

#include "launcher/backend/github_backend.hpp"
#include "launcher/service/api/router.hpp"
#include "launcher/service/jobs/queues.hpp"

namespace kernelpad::service {

// What the routes work with. It and all that it refers to outlive the router.
struct Parts {
    const Options& options;
    const Links& links;
    const DataFolder& data;
    Store& store;
    Jobs& jobs;
    Queues& queues;
    Shares& shares;
    // Null without a repository.
    GitHubBackend* github;

    // Throws a 404 if there is none, or it has expired.
    Async<StoredJob> require_job(JobKey key, std::string value, WithResult with_result) const;
};

// /v1/jobs
void add_job_routes(Router& router, const Parts& parts);
// /v1/gpus and /v1/queues
void add_gpu_routes(Router& router, const Parts& parts);
// /s and /v1/traces
void add_share_routes(Router& router, const Parts& parts);
// /webhooks/github
void add_webhook_route(Router& router, const Parts& parts);
// /healthz, /metrics and /openapi.json
void add_operator_routes(Router& router, const Parts& parts, const http::Server& server);

}  // namespace kernelpad::service
