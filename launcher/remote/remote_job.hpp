#pragma once

#include "launcher/launch/cancellation.hpp"
#include "launcher/launch/job_driver.hpp"
#include "launcher/remote/service_client.hpp"
#include "launcher/task/prepared_job.hpp"

namespace kernelpad {

// Where a job can be found again. "" means nowhere.
struct JobLinks {
    // Only a service's job has a page.
    std::string page_url;
    // This is its entry of the history, such as "@7".
    std::string entry;
};

struct RemoteResult {
    Result result;
    JobLinks links;
};

// Works like run_job(), but a service carries the job out. It is started once, however often the service restarts.
Async<RemoteResult> run_remote_job(ServiceClient& service, const PreparedJob& job, JobOptions options,
                                   JobObserver& observer, StopSignal& stop);

// These work like watch_run() and cancel_run(), for a job that a service has. The link to its page may stand for its
// id.
Async<RemoteResult> watch_remote_job(ServiceClient& service, std::string id, JobObserver& observer, StopSignal& stop);
Async<CancelReport> cancel_remote_job(ServiceClient& service, std::string id, JobObserver& observer);

// Gives the path of a job that exists, such as "/v1/jobs/ID", from its id or its page's link. Throws bad input.
Async<std::string> path_of_remote_job(ServiceClient& service, std::string name);

}  // namespace kernelpad
