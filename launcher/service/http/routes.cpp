#include "launcher/service/http/routes.hpp"

namespace kernelpad::service {
namespace {

// Another user's job gets the same answer as a missing one, so that nobody learns which ids exist.
http::Refusal no_such_job() {
    return {404, "there is no such job", "it may have been deleted, or have expired"};
}

std::vector<std::string> troubles_of_service(const RouteContext& context) {
    std::vector<std::string> troubles;
    if (context.jobs.is_draining()) {
        troubles.emplace_back("the service is stopping");
    }
    try {
        context.data.require_room(0);
    } catch (const StoreFull& full) {
        troubles.emplace_back(full.what());
    }
    return troubles;
}

}  // namespace

Async<StoredJob> RouteContext::require_job(JobKey key, std::string value, WithResult with_result) const {
    std::optional<StoredJob> job = co_await store.find_job(key, value, with_result);
    if (!job && key == JobKey::page_token) {
        const bool was_deleted = co_await store.was_deleted(std::move(value));
        if (was_deleted) {
            throw DeletedJob();
        }
    }
    if (!job || job->record.expires_at.value_or(WallTime::max()) <= wall_now()) {
        throw no_such_job();
    }
    co_return *std::move(job);
}

Async<StoredJob> RouteContext::require_callers_job(const Call& call, WithResult with_result) const {
    StoredJob job = co_await require_job(JobKey::id, call.path.at("id"), with_result);
    if (!call.caller.is_admin() && !job.record.is_open_to(call.caller.user)) {
        throw no_such_job();
    }
    co_return job;
}

void RouteContext::require_valid(const Token& caller) const {
    if (!tokens.is_valid(caller.hash)) {
        throw http::Refusal(401, "the API token has been revoked");
    }
}

Semaphore::Permit RouteContext::require_file_permit() const {
    Semaphore::Permit permit = file_permits.try_acquire();
    if (!permit) {
        throw Declined(Declined::Reason::busy, "too many files are being sent or received");
    }
    return permit;
}

Async<std::vector<std::string>> RouteContext::check_health() const {
    std::vector<std::string> troubles = troubles_of_service(*this);
    const std::size_t own_troubles = troubles.size();
    for (const auto& entry : backends) {
        if (!entry.second.refusal) {
            const std::optional<Error> trouble = co_await entry.second.backend->check_health();
            if (trouble) {
                troubles.emplace_back(trouble->what());
            }
        }
    }
    // A backend's trouble would explain those of the queues.
    if (troubles.size() == own_troubles) {
        std::ranges::move(jobs.troubles(), std::back_inserter(troubles));
    }
    co_return troubles;
}

std::string_view RouteContext::scope_of(const std::vector<std::string>& troubles) const {
    if (!troubles_of_service(*this).empty()) {
        return "all";
    }
    // GitHub is the only backend that can have a trouble of its own.
    return troubles == jobs.troubles() ? "queues" : "github";
}

}  // namespace kernelpad::service
