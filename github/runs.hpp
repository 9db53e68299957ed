#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/base/clock.hpp"
#include "common/job/artifact.hpp"
#include "github/client.hpp"

// Workflow runs, their jobs and their artifacts. Each function throws ApiError if GitHub refuses.
namespace kernelpad::github {

struct Run {
    // GitHub may add statuses; whatever is neither running nor over is waiting.
    enum class Status { waiting, in_progress, completed };

    std::uint64_t id = 0;
    std::uint64_t attempt = 1;
    // The workflow's `run-name` makes the title from the inputs.
    std::string title;
    Status status = Status::waiting;
    // The conclusion is empty until the run is completed.
    std::string conclusion;
    std::string html_url;
    // The form is owner/name.
    std::string repo;
    std::string repo_url;
    std::string head_branch;
    std::string head_sha;
    std::optional<WallTime> created_at;
    // This is the start of the current attempt.
    std::optional<WallTime> started_at;
};

struct RunJob {
    struct Step {
        std::string name;
        std::string conclusion;
    };

    std::uint64_t id = 0;
    std::string name;
    std::string conclusion;
    std::vector<Step> steps;
};

template <typename Item>
struct Page {
    std::vector<Item> items;
    bool has_next = false;
};

struct RunArtifact {
    std::uint64_t run_id = 0;
    // The artifact has no public URL yet.
    Artifact artifact;
};

// Reads a run as the API and its webhooks write it.
[[nodiscard]] Run run_from_json(const Fields& fields);

Async<Run> get_run(Client& client, std::uint64_t id);

// Lists the jobs of the run's current attempt.
Async<std::vector<RunJob>> list_jobs(Client& client, std::uint64_t run_id);

// Reads every page, and fills in the public URLs.
Async<std::vector<Artifact>> list_artifacts(Client& client, Run run);
[[nodiscard]] Artifact with_public_url(Artifact artifact, const Run& run);

// These two list the whole repository, newest first, with pages counted from 1. They use no filter, because GitHub
// serves filtered lists from a search index, which has been stale for days.
Async<Page<Run>> list_repository_runs(Client& client, int page);
Async<Page<RunArtifact>> list_repository_artifacts(Client& client, int page);

enum class Cancel { graceful, forced };

// Returns false if the run is over, or too new to be cancelled.
Async<bool> request_cancel(Client& client, std::uint64_t run_id, Cancel kind);

}  // namespace kernelpad::github
