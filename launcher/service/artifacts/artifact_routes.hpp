#pragma once

#include <functional>
#include <optional>
#include <string>

#include "launcher/backend/backend.hpp"
#include "launcher/service/api/router.hpp"

namespace kernelpad::service {

struct RunHandle {
    Backend* backend = nullptr;
    // A job that has no run yet has an empty index.
    std::optional<RunId> id;
    bool is_local = false;
    // The job is finished.
    bool is_over = false;
};

// Throws the 404 itself.
using FindJobRun = std::function<Async<RunHandle>(std::string job_id)>;

// The index, an artifact's files and one file, under /v1/jobs/{id}/artifacts and /v1/runs/{run}/artifacts.
// `github` is null if it is not set up. An artifact that cannot be read in ranges waits in `spool_folder`.
void add_artifact_routes(Router& router, Backend* github, FindJobRun find_job_run, fs::path spool_folder);

}  // namespace kernelpad::service
